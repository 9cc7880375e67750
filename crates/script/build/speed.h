/*
 * Shortcuts that the edits in patch.rs put into the interpreter. None changes what a script sees.
 */

/* The allocator's user data begins with this. */
typedef struct {
  int budget;
  uint64_t secrets[2];
} mooli_Shared;

#define mooli_shared(L) ((mooli_Shared *)G(L)->ud)

/* Strings */

static inline uint64_t mooli_mix(uint64_t a, uint64_t b) {
  __uint128_t product = (__uint128_t)a * b;
  return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t mooli_load(const char *text, size_t bytes) {
  uint64_t word = 0;
  memcpy(&word, text, bytes);
  return word;
}

/* The hash under which a string is interned. It is keyed, since clients choose the strings. */
static inline unsigned mooli_hash_text(lua_State *L, const char *text, size_t length) {
  const uint64_t key = mooli_shared(L)->secrets[0];
  const char *end = text + length;
  uint64_t hash = mooli_shared(L)->secrets[1], first = 0, last = 0;
  if (length > 16) {
    uint64_t second_lane = ~hash;
    for (; end - text > 32; text += 32) {
      hash = mooli_mix(mooli_load(text, 8) ^ key, mooli_load(text + 8, 8) ^ hash);
      second_lane = mooli_mix(mooli_load(text + 16, 8) ^ key, mooli_load(text + 24, 8) ^ second_lane);
    }
    if (end - text > 16) hash = mooli_mix(mooli_load(text, 8) ^ key, mooli_load(text + 8, 8) ^ hash);
    hash += second_lane * 3;
    first = mooli_load(end - 16, 8), last = mooli_load(end - 8, 8);
  } else if (length >= 8) {
    first = mooli_load(text, 8), last = mooli_load(end - 8, 8);
  } else if (length >= 4) {
    first = mooli_load(text, 4), last = mooli_load(end - 4, 4);
  } else if (length > 0) {
    first = mooli_load(text, 1) | mooli_load(text + length / 2, 1) << 8, last = mooli_load(end - 1, 1);
  }
  return (unsigned)mooli_mix(mooli_mix(first ^ key, last ^ hash), key + length);
}

/*
 * Tables keep Lua's slow hash, over every byte as in Redis, because the order of `pairs` shows it.
 * A string gets that hash when it first becomes a key. Until then any lookup rightly misses it.
 */
static inline void mooli_prepare_key(const TValue *key) {
  if (!ttisstring(key) || tsvalue(key)->hash != 0) return;
  const unsigned char *text = (const unsigned char *)svalue(key);
  unsigned hash = (unsigned)tsvalue(key)->len;
  for (size_t at = tsvalue(key)->len; at > 0; at--) hash ^= (hash << 5) + (hash >> 2) + text[at - 1];
  tsvalue(key)->hash = hash;
}

/* Moves as many bytes as fit into a buffer, and counts them off. */
static inline void mooli_fill_buffer(luaL_Buffer *buffer, const char **text, size_t *length) {
  size_t room = buffer->buffer + LUAL_BUFFERSIZE - buffer->p;
  size_t taken = *length < room ? *length : room;
  memcpy(buffer->p, *text, taken);
  buffer->p += taken, *text += taken, *length -= taken;
}

/* The virtual machine */

/* Without optimisation, inlining would only deepen the native stack. */
#ifdef __OPTIMIZE__
#define MOOLI_INLINE inline __attribute__((always_inline))
#else
#define MOOLI_INLINE
#endif

#define MOOLI_HANDLER(name) [OP_##name] = &&mooli_op_##name
#define MOOLI_HANDLERS_4(a, b, c, d) MOOLI_HANDLER(a), MOOLI_HANDLER(b), MOOLI_HANDLER(c), MOOLI_HANDLER(d)
#define MOOLI_HANDLERS \
  static const void *const handlers[NUM_OPCODES] = { \
    MOOLI_HANDLERS_4(MOVE, LOADK, LOADBOOL, LOADNIL), \
    MOOLI_HANDLERS_4(GETUPVAL, GETGLOBAL, GETTABLE, SETGLOBAL), \
    MOOLI_HANDLERS_4(SETUPVAL, SETTABLE, NEWTABLE, SELF), \
    MOOLI_HANDLERS_4(ADD, SUB, MUL, DIV), \
    MOOLI_HANDLERS_4(MOD, POW, UNM, NOT), \
    MOOLI_HANDLERS_4(LEN, CONCAT, JMP, EQ), \
    MOOLI_HANDLERS_4(LT, LE, TEST, TESTSET), \
    MOOLI_HANDLERS_4(CALL, TAILCALL, RETURN, FORLOOP), \
    MOOLI_HANDLERS_4(FORPREP, TFORLOOP, SETLIST, CLOSE), \
    MOOLI_HANDLER(CLOSURE), MOOLI_HANDLER(VARARG)}

/* Goes straight to the next instruction's handler, or else round the loop, which polls. */
#define mooli_next() { \
  if (mooli_rare(--*budget <= 0)) continue; \
  i = *pc++; \
  ra = RA(i); \
  goto *handlers[GET_OPCODE(i)]; \
}

/* Does `result = table[key]` if that finds a value by a string key or in the array part. */
static inline int mooli_get_present(lua_State *L, const TValue *table, const TValue *key, StkId result) {
  const TValue *found = luaO_nilobject;
  if (!ttistable(table)) return 0;
  if (ttisstring(key)) {
    found = luaH_getstr(hvalue(table), rawtsvalue(key));
  } else if (ttisnumber(key) && nvalue(key) >= 1 && nvalue(key) <= hvalue(table)->sizearray) {
    int position = (int)nvalue(key);
    if (position == nvalue(key)) found = &hvalue(table)->array[position - 1];
  }
  if (ttisnil(found)) return 0;
  setobj2s(L, result, found);
  return 1;
}

static int luaB_tonumber(lua_State *L), math_floor(lua_State *L), math_ceil(lua_State *L);
static int math_min(lua_State *L), math_max(lua_State *L);

/*
 * Replaces a call of one of those five by its result, if it has the usual arguments and so cannot
 * fail. Their work is a fraction of that of setting up a call.
 */
static inline int mooli_compute_call(lua_State *L, StkId callee, int results) {
  if (!iscfunction(callee) || (results != 1 && results != LUA_MULTRET)) return 0;
  lua_CFunction function = clvalue(callee)->c.f;
  const TValue *a = callee + 1, *b = callee + 2;
  TValue converted;
  lua_Number result;
  if (L->top == callee + 2) {
    if (function == luaB_tonumber && (a = luaV_tonumber(a, &converted))) result = nvalue(a);
    else if (function == math_floor && ttisnumber(a)) result = floor(nvalue(a));
    else if (function == math_ceil && ttisnumber(a)) result = ceil(nvalue(a));
    else return 0;
  } else if (L->top == callee + 3 && ttisnumber(a) && ttisnumber(b)) {
    if (function == math_min) result = nvalue(b) < nvalue(a) ? nvalue(b) : nvalue(a);
    else if (function == math_max) result = nvalue(b) > nvalue(a) ? nvalue(b) : nvalue(a);
    else return 0;
  } else {
    return 0;
  }
  setnvalue(callee, result);
  L->top = results == 1 ? L->ci->top : callee + 1;
  return 1;
}
