/*
 * Lua as one translation unit, so that the compiler inlines across its files, together with what
 * the edits in patch.rs call and a few additions to the C API. The io, os, package and debug
 * libraries are not compiled at all.
 */

#define _GNU_SOURCE
#define LUA_USE_POSIX
#define luaall_c
#define LUA_CORE

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "lua.h"

#include "lauxlib.h"
#include "ldebug.h"
#include "ldo.h"
#include "lopcodes.h"
#include "lstate.h"
#include "ltable.h"
#include "lvm.h"

/* Defined in Rust. */
int mooli_poll(lua_State *L);
int mooli_parse_number(const char *text, size_t length, lua_Number *number);
void mooli_format_number(char *text, lua_Number number);

#define MOOLI_PATTERN_DEPTH 1000

#define mooli_rare(condition) __builtin_expect((condition), 0)

#include "speed.h"

#define mooli_tick(L) \
  do { if (mooli_rare(--mooli_shared(L)->budget <= 0)) mooli_checkpoint(L); } while (0)

#define mooli_check_writable(L, table) \
  do { if (mooli_rare((table)->frozen)) luaG_runerror(L, "Attempt to modify a readonly table"); } while (0)

/* Unwinds as a memory error does: without allocating or calling a script's error handler. */
void mooli_halt(lua_State *L) { luaD_throw(L, LUA_ERRMEM); }

static void mooli_checkpoint(lua_State *L) {
  if (mooli_poll(L)) mooli_halt(L);
}

#include "lapi.c"
#include "lcode.c"
#include "ldebug.c"
#include "ldo.c"
#include "ldump.c"
#include "lfunc.c"
#include "lgc.c"
#include "llex.c"
#include "lmem.c"
#include "lobject.c"
#include "lopcodes.c"
#include "lparser.c"
#include "lstate.c"
#include "lstring.c"
#include "ltable.c"
#include "ltm.c"
#include "lvm.c"
#include "lzio.c"

/* luaU_header, which `string.dump` needs, shares a file with the loader; nothing calls the latter. */
#include "lundump.c"

#include "lauxlib.c"
#include "lbaselib.c"
#include "lmathlib.c"
#include "lstrlib.c"
#include "ltablib.c"

static const char *match(MatchState *state, const char *text, const char *pattern) {
  if (++state->depth > MOOLI_PATTERN_DEPTH) luaL_error(state->L, "pattern too complex");
  const char *end = match_step(state, text, pattern);
  state->depth--;
  return end;
}

/* What src/lua/slots.rs assumes. */
_Static_assert(offsetof(lua_State, top) == 16 && offsetof(lua_State, base) == 24, "Thread");
_Static_assert(offsetof(lua_State, l_G) == 32 && offsetof(lua_State, ci) == 40, "Thread");
_Static_assert(offsetof(global_State, ud) == 24, "Global");
_Static_assert(offsetof(CallInfo, top) == 16 && offsetof(CallInfo, nresults) == 32, "Call");
_Static_assert(sizeof(TValue) == 16 && offsetof(TValue, tt) == 8, "Slot");
_Static_assert(sizeof(TString) == 32 && offsetof(TString, tsv.len) == 24, "Text");

void mooli_set_frozen(lua_State *L, int index, int frozen) {
  api_check(L, ttistable(index2adr(L, index)));
  hvalue(index2adr(L, index))->frozen = frozen;
}

/*
 * Pushes the global named at `index` as a plain array of `length` slots, for the caller to fill,
 * although the globals are frozen. The table already there is reused if it has that shape.
 */
void mooli_push_global_array(lua_State *L, int index, int length) {
  Table *globals = hvalue(gt(L));
  api_check(L, ttisstring(index2adr(L, index)));
  TString *name = rawtsvalue(index2adr(L, index));
  const TValue *old = luaH_getstr(globals, name);
  if (ttistable(old) && hvalue(old)->sizearray == length && hvalue(old)->node == dummynode &&
      !hvalue(old)->metatable) {
    luaA_pushobject(L, old);
    return;
  }
  lua_createtable(L, length, 0);
  setobj2t(L, luaH_setstr(L, globals, name), L->top - 1);
  luaC_barriert(L, globals, L->top - 1);
}

/* Whether the table at `index` has a hash part; without one it has no string keys. */
int mooli_has_fields(lua_State *L, int index) {
  api_check(L, ttistable(index2adr(L, index)));
  return hvalue(index2adr(L, index))->node != dummynode;
}

/* A full collection that also gives up the concatenation buffer, which Lua would only halve. */
void mooli_collect(lua_State *L) {
  luaZ_resizebuffer(L, &G(L)->buff, LUA_MINBUFFER);
  luaC_fullgc(L);
}
