#include "tools/registry.h"

#include <string.h>

#include "base/text.h"

/* Each word stands between two spaces. */
static const char keywords[] =
    " False None True and as assert async await break class continue def del elif else except"
    " finally for from global if import in is lambda nonlocal not or pass raise return try while"
    " with yield __debug__ __peg_parser__ ";

static const char builtins[] =
    " ArithmeticError AssertionError AttributeError BaseException BaseExceptionGroup"
    " BlockingIOError BrokenPipeError BufferError BytesWarning ChildProcessError"
    " ConnectionAbortedError ConnectionError ConnectionRefusedError ConnectionResetError"
    " DeprecationWarning EOFError Ellipsis EncodingWarning EnvironmentError Exception"
    " ExceptionGroup FileExistsError FileNotFoundError FloatingPointError FutureWarning"
    " GeneratorExit IOError ImportError ImportWarning IndentationError IndexError"
    " InterruptedError IsADirectoryError KeyError KeyboardInterrupt LookupError MemoryError"
    " ModuleNotFoundError NameError NotADirectoryError NotImplemented NotImplementedError OSError"
    " OverflowError PendingDeprecationWarning PermissionError ProcessLookupError"
    " PythonFinalizationError RecursionError ReferenceError ResourceWarning RuntimeError"
    " RuntimeWarning StopAsyncIteration StopIteration SyntaxError SyntaxWarning SystemError"
    " SystemExit TabError TimeoutError TypeError UnboundLocalError UnicodeDecodeError"
    " UnicodeEncodeError UnicodeError UnicodeTranslateError UnicodeWarning UserWarning ValueError"
    " Warning ZeroDivisionError abs aiter all anext any ascii bin bool breakpoint bytearray bytes"
    " callable chr classmethod compile complex copyright credits delattr dict dir divmod"
    " enumerate eval exec exit filter float format frozenset getattr globals hasattr hash help"
    " hex id input int isinstance issubclass iter len license list locals map max memoryview min"
    " next object oct open ord pow print property quit range repr reversed round set setattr"
    " slice sorted staticmethod str sum super tuple type vars zip ";

static const char runner_globals[] =
    " BudgetExceeded ToolArgumentError ToolDenied ToolError call_tool final_answer ";

static bool is_among(const char *words, const char *word)
{
    size_t size = strlen(word);
    for (const char *at = strstr(words, word); at; at = strstr(at + 1, word))
        if (at[-1] == ' ' && at[size] == ' ')
            return true;
    return false;
}

static bool is_reserved(const char *word, hw_name_kind kind)
{
    return is_among(keywords, word) ||
           (kind == HW_NAME_FUNCTION &&
            (is_among(builtins, word) || is_among(runner_globals, word)));
}

static bool is_dunder(const char *word)
{
    size_t size = strlen(word);
    return size >= 4 && strncmp(word, "__", 2) == 0 && strcmp(word + size - 2, "__") == 0;
}

static bool is_digit(uint32_t c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(uint32_t c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* ASCII only: Python normalises other letters, which could make two names one. */
static void add_spelling(hw_buf *out, const char *name)
{
    if (!*name || is_digit((unsigned char)*name))
        hw_buf_add_char(out, '_');
    for (size_t left = strlen(name); left > 0;) {
        uint32_t c = 0;
        size_t length = hw_utf8_decode(name, left, &c);
        if (c >= 0x80)
            hw_buf_printf(out, "u%04x", c);
        else if (is_letter(c) || is_digit(c))
            hw_buf_add_char(out, *name);
        else
            hw_buf_add_char(out, '_');
        name += length ? length : 1;
        left -= length ? length : 1;
    }
}

static void add_stem(hw_buf *out, const char *name, hw_name_kind kind)
{
    HW_AUTO_BUF hw_buf word = { 0 };
    add_spelling(&word, name);
    out->failed |= word.failed;
    if (out->failed)
        return;
    const char *text = hw_buf_text(&word);
    hw_buf_printf(out, "%s%s%s", kind == HW_NAME_FUNCTION && is_dunder(text) ? "tool" : "", text,
                  is_reserved(text, kind) ? "_" : "");
}

/* Numbers `word` until it is new. `taken` maps each identifier to the next number to try on it. */
static void claim(hw_buf *word, hw_json *taken)
{
    hw_json *stem = hw_json_get(taken, hw_buf_text(word));
    int64_t next = hw_json_int(stem, 2);
    for (size_t size = word->size; !word->failed && hw_json_get(taken, word->data); next++) {
        hw_buf_resize(word, size);
        hw_buf_printf(word, "%s%lld", word->data[size - 1] == '_' ? "" : "_", (long long)next);
    }
    if (stem)
        hw_json_replace(taken, stem, hw_json_new_int(next));
    word->failed |= !hw_json_add(taken, hw_buf_text(word), hw_json_new_null());
}

void hw_python_name(hw_buf *out, const char *name, hw_name_kind kind, const hw_json *taken)
{
    HW_AUTO(hw_json) *set = hw_json_set_of(taken);
    HW_AUTO_BUF hw_buf word = { .failed = !hw_json_is_whole(set) };
    add_stem(&word, name, kind);
    claim(&word, set);
    hw_buf_add_text(out, hw_buf_text(&word));
    out->failed |= word.failed;
}

/* Names those that have no identifier yet: all, or only those that need no change. */
static void assign(hw_json *identifiers, hw_json *taken, const hw_json *names, hw_name_kind kind,
                   bool may_change)
{
    HW_JSON_EACH (entry, names) {
        const char *name = hw_json_key(entry);
        if (hw_json_get_text(identifiers, name, NULL))
            continue;
        HW_AUTO_BUF hw_buf word = { 0 };
        add_stem(&word, name, kind);
        bool settled = may_change || strcmp(hw_buf_text(&word), name) == 0;
        if (settled)
            claim(&word, taken);
        hw_json_put(identifiers, name,
                    word.failed ? NULL : hw_json_new_text(settled ? word.data : NULL));
    }
}

hw_json *hw_python_names(const hw_json *names, hw_name_kind kind)
{
    HW_AUTO(hw_json) *identifiers = hw_json_new_object();
    HW_AUTO(hw_json) *taken = hw_json_new_object();
    assign(identifiers, taken, names, kind, false);
    assign(identifiers, taken, names, kind, true);
    return hw_json_is_whole(names) && hw_json_is_whole(identifiers) ? HW_TAKE(identifiers) : NULL;
}

const char *hw_python_global_fault(const char *name)
{
    static const char alphabet[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    if (!*name || name[strspn(name, alphabet)] || (*name >= '0' && *name <= '9'))
        return "is not a Python identifier of ASCII letters, digits and underscores";
    if (is_among(keywords, name) || is_dunder(name))
        return "is reserved by Python";
    return is_among(runner_globals, name) ? "would hide one of the program's own globals" : NULL;
}
