//! Every change we make to Lua 5.1.5. The `mooli_` names are defined in `lua.c` and `speed.h`.

/// In `file`, each occurrence of `anchor` becomes `text`, where `@` stands for the anchor itself.
struct Edit {
    file: &'static str,
    anchor: &'static str,
    text: &'static str,
}

const fn edit(file: &'static str, anchor: &'static str, text: &'static str) -> Edit {
    Edit { file, anchor, text }
}

#[rustfmt::skip]
const EDITS: &[Edit] = &[
    // Frozen tables. A proxy with metamethods would not stop `rawset` or `table.insert`.
    edit("lobject.h", "lu_byte lsizenode;", "lu_byte frozen; @"),
    edit("ltable.c", "t->metatable = NULL;", "@ t->frozen = 0;"),
    edit("lvm.c", "TValue *oldval = luaH_set(", "mooli_check_writable(L, h); @"),
    edit("lapi.c", "setobj2t(L, luaH_set(L,", "mooli_check_writable(L, hvalue(t)); @"),
    edit("lapi.c", "setobj2t(L, luaH_setnum(L,", "mooli_check_writable(L, hvalue(o)); @"),
    edit("lapi.c", "hvalue(obj)->metatable = mt;", "mooli_check_writable(L, hvalue(obj)); @"),

    // One budget for all coroutines, spent by instructions and by every loop in C that can outlast
    // a pass over the heap. A count hook sees neither those loops nor a swarm of short coroutines.
    edit("lvm.c", "const Instruction *pc;\n", "@ int *budget = &mooli_shared(L)->budget;\n"),
    edit("lvm.c", "(L->hookmask & (LUA_MASKLINE | LUA_MASKCOUNT)) &&", ""),
    edit("lvm.c", "--L->hookcount == 0 || L->hookmask & LUA_MASKLINE", "mooli_rare(--*budget <= 0)"),
    edit("lvm.c", "if ((mask & LUA_MASKCOUNT) &&", "mooli_checkpoint(L); @"),
    edit("lapi.c", "LUA_API void lua_call (lua_State *L, int nargs, int nresults) {", "@ mooli_tick(L);"),
    edit("lparser.c", "static void enterlevel (LexState *ls) {", "@ mooli_tick(ls->L);"),
    edit("ltablib.c", "for (i = e; i > pos; i--) {", "@ mooli_tick(L);"),
    edit("ltablib.c", "static int sort_comp (lua_State *L, int a, int b) {", "@ mooli_tick(L);"),
    edit("lstrlib.c", "  init: ", "@ mooli_tick(ms->L); "),
    edit("lstrlib.c", "= lmemfind(", "= memmem("),

    // The native stack: pattern matching recurses, and each nested `gsub` holds a buffer.
    edit("lstrlib.c", "} MatchState;", "int depth; @"),
    edit("lstrlib.c", "ms.L = L;", "@ ms.depth = 0;"),
    edit("lstrlib.c", "match (MatchState *ms, const char *s, const char *p) {",
         "match_step (MatchState *ms, const char *s, const char *p) {"),
    edit("luaconf.h", "LUAL_BUFFERSIZE\t\tBUFSIZ", "LUAL_BUFFERSIZE 2048"),

    // The compiler reads text only, keeps the chunk's name alive (CVE-2025-49844) and bounds the
    // level of a long bracket (CVE-2025-46819).
    edit("ldo.c", "(c == LUA_SIGNATURE[0]) ? luaU_undump : ", ""),
    edit("lparser.c", "lexstate.buff = buff;", "@ setsvalue2s(L, L->top, luaS_new(L, name)); incr_top(L);"),
    edit("lparser.c", "return funcstate.f;", "L->top--; @"),
    edit("llex.c", "count++;", "if (++count > USHRT_MAX) luaX_lexerror(ls, \"long bracket too deep\", 0);"),

    // Strings are interned under a fast hash, and get Lua's own only when they become keys.
    edit("lobject.h", "unsigned int hash;", "@ unsigned int text_hash;"),
    edit("lstring.c", "for (l1=l;", "h = mooli_hash_text(L, str, l); if (0) @"),
    edit("lstring.c", "ts->tsv.hash = h;", "ts->tsv.hash = 0; ts->tsv.text_hash = h;"),
    edit("lstring.c", "gco2ts(p)->hash", "gco2ts(p)->text_hash"),
    edit("lstring.c", "ts->tsv.len == l &&", "ts->tsv.text_hash == h && @"),
    edit("ltable.c", "Node *mp = mainposition(t, key);", "mooli_prepare_key(key); @"),

    // Buffers are filled by the block.
    edit("lauxlib.c", "while (l--)\n    luaL_addchar(B, *s++);",
         "while (mooli_fill_buffer(B, &s, &l), l > 0) luaL_prepbuffer(B);"),

    // Short scripts fill and empty the table of strings; it should not be resized on each cycle.
    edit("lgc.c", "g->strt.size/4", "g->strt.size/16"),

    // The sweep visits strings in hash order, which is no order in memory.
    edit("lgc.c", "sweepwholelist(L, &g->strt.hash[g->sweepstrgc++]);",
         "__builtin_prefetch(g->strt.hash[lmod(g->sweepstrgc + 16, g->strt.size)]); @"),

    // Each instruction's handler jumps to the next, which processors predict better than one switch.
    edit("lvm.c", "const Instruction i = *pc++;", "MOOLI_HANDLERS; Instruction i = *pc++;"),
    edit("lvm.c", "switch (GET_OPCODE(i)) {", "goto *handlers[GET_OPCODE(i)]; switch (0) {"),
    edit("lvm.c", "case OP_", "mooli_op_"),
    edit("lvm.c", "continue;", "mooli_next();"),

    // Calls are set up in line, and the simplest not at all.
    edit("ldo.c", "int luaD_precall (", "MOOLI_INLINE @"),
    edit("ldo.c", "int luaD_poscall (", "MOOLI_INLINE @"),
    edit("lvm.c", "switch (luaD_precall(L, ra, nresults)) {", "if (mooli_compute_call(L, ra, nresults)) mooli_next(); @"),

    // Reading a global or a present element needs no call.
    edit("lvm.c", "Protect(luaV_gettable(L, &g, rb, ra));", "if (!mooli_get_present(L, &g, rb, ra)) @"),
    edit("lvm.c", "Protect(luaV_gettable(L, RB(i), RKC(i), ra));", "if (!mooli_get_present(L, RB(i), RKC(i), ra)) @"),

    // Numbers convert without the C library where that is exact.
    edit("luaconf.h", "sprintf((s), LUA_NUMBER_FMT, (n))", "mooli_format_number((s), (n))"),
    edit("lvm.c", "luaO_str2d(svalue(obj), &num)", "(mooli_parse_number(svalue(obj), tsvalue(obj)->len, &num) || @)"),
];

/// Returns `source` with the edits for `file` made, or names an anchor that is missing.
pub fn apply(file: &str, mut source: String) -> Result<String, String> {
    for edit in EDITS.iter().filter(|edit| edit.file == file) {
        if !source.contains(edit.anchor) {
            return Err(format!("{file} lacks {:?}", edit.anchor));
        }
        source = source.replace(edit.anchor, &edit.text.replace('@', edit.anchor));
    }
    Ok(source)
}
