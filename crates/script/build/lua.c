/*
 * Lua as one translation unit, so that the compiler inlines across its files, together with what
 * the edits in patch.rs call and a few additions to the C API. The io, os, package and debug
 * libraries are not compiled at all.
 */

#define _GNU_SOURCE
#define LUA_USE_POSIX
#define luaall_c
#define LUA_CORE

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "lua.h"

#include "ldebug.h"
#include "ldo.h"
#include "lstate.h"
#include "ltable.h"
#include "lvm.h"

/* Defined in Rust. */
int mooli_poll(lua_State *L);
int mooli_parse_number(const char *text, lua_Number *number);
void mooli_format_number(char *text, lua_Number number);

#define MOOLI_PATTERN_DEPTH 1000

/* Shorter strings hash as in Redis, so `pairs` visits them in the same order. */
#define MOOLI_LONG_STRING 256

#define mooli_rare(condition) __builtin_expect((condition), 0)

/* The allocator's user data begins with the budget. */
#define mooli_budget(L) ((int *)G(L)->ud)

#define mooli_tick(L) \
  do { if (mooli_rare(--*mooli_budget(L) <= 0)) mooli_checkpoint(L); } while (0)

#define mooli_check_writable(L, table) \
  do { if (mooli_rare((table)->frozen)) luaG_runerror(L, "Attempt to modify a readonly table"); } while (0)

/* Unwinds as a memory error does: without allocating or calling a script's error handler. */
void mooli_halt(lua_State *L) { luaD_throw(L, LUA_ERRMEM); }

static void mooli_checkpoint(lua_State *L) {
  if (mooli_poll(L)) mooli_halt(L);
}

static unsigned mooli_hash_long(const char *text, size_t length) {
  uint64_t hash = length, word;
  for (size_t at = 0; at < length; at += sizeof word) {
    memcpy(&word, text + (at + sizeof word <= length ? at : length - sizeof word), sizeof word);
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    hash ^= hash >> 32;
  }
  return (unsigned)hash;
}

/* Converts the only argument in place. Other calls of `tonumber` take the usual way. */
static int mooli_tonumber(lua_State *L) {
  TValue converted;
  const TValue *number = L->top == L->base + 1 ? luaV_tonumber(L->base, &converted) : NULL;
  if (number) setnvalue(L->base, nvalue(number));
  return number != NULL;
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

typedef struct {
  lua_Number number;
  const char *text;
  size_t length;
} mooli_Scalar;

/* Returns the type at `index` and reads a boolean, number or string, in one call. */
int mooli_read(lua_State *L, int index, mooli_Scalar *scalar) {
  const TValue *value = index2adr(L, index);
  if (ttisstring(value)) {
    scalar->text = svalue(value);
    scalar->length = tsvalue(value)->len;
  } else if (ttisnumber(value)) {
    scalar->number = nvalue(value);
  } else if (ttisboolean(value)) {
    scalar->number = bvalue(value);
  }
  return ttype(value);
}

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

/* Whether the running native function was called as a statement. */
int mooli_results_unused(lua_State *L) { return L->ci->nresults == 0; }

/* A full collection that also gives up the concatenation buffer, which Lua would only halve. */
void mooli_collect(lua_State *L) {
  luaZ_resizebuffer(L, &G(L)->buff, LUA_MINBUFFER);
  luaC_fullgc(L);
}
