/* Sorts the options of a compiler's driver and its steps by what they do with paths. */
#include "option_effects.h"

#include "words.h"

#include <stdlib.h>
#include <string.h>

/* Parts of options' names. */
#define WITH_DIRECTORY "debug gdwarf lto optix -fworking-directory"
#define WITH_LINE_TABLES "lineinfo line-info"
#define WITH_REAL_PATHS                                                                            \
    "--coverage -ftest-coverage -fcoverage-mapping -prefix-map -fprofile -fcs-profile "            \
    "-fauto-profile -fbranch-probabilities -fsanitize-ignorelist -fsanitize-blacklist "            \
    "exclude-file-list"
#define INCLUDE_OPTIONS                                                                            \
    "-I -isystem -iquote -idirafter --include-path --system-include --include-directory"
/* Options are also split inside the likes of -Wa,-g and -Xcompiler=-g. */
#define SEPARATORS " \t\r\n\"',="

typedef struct {
    unsigned effects;
    bool wants_folder;
} scan;

/* A compiler skips an include folder that it has under another name, so "." is not just a prefix.
 */
static void add_folder(scan *s, const char *path) {
    s->wants_folder = !*path;
    if (*path && *path != '/')
        s->effects |= EFFECT_DIRECTORY;
}

static void add_word(scan *s, const char *word) {
    const char *includes = INCLUDE_OPTIONS;
    gc_span text = gc_span_text(word);
    if (s->wants_folder)
        add_folder(s, word);
    if (word[0] != '-' || word[1] == 'D')
        return;
    for (gc_span option; (option = words_next(&includes)).size;) {
        if (!strncmp(word, (const char *)option.data, option.size)) {
            add_folder(s, word + option.size);
            return;
        }
    }
    if (words_occur(WITH_REAL_PATHS, text))
        s->effects |= EFFECT_REAL_PATHS | EFFECT_DIRECTORY;
    if (words_occur(WITH_LINE_TABLES, text))
        s->effects |= EFFECT_LINE_TABLES;
    if (words_occur(WITH_DIRECTORY, text) ||
        (words_start("-g -G", word) && !gc_after(word, "-gen")))
        s->effects |= EFFECT_DIRECTORY;
}

static void add_text(scan *s, gc_span text) {
    char word[64];
    for (size_t start = 0, end = 0; start < text.size; start = ++end) {
        while (end < text.size && !strchr(SEPARATORS, text.data[end]))
            end++;
        gc_span_copy_text(gc_span_of(text.data + start, end - start), word, sizeof word);
        if (word[0])
            add_word(s, word);
    }
}

unsigned effects_of_arguments(char **argv) {
    scan s = {0};
    while (*++argv)
        add_text(&s, gc_span_text(*argv));
    return s.effects;
}

unsigned effects_of_text(gc_span options) {
    scan s = {0};
    add_text(&s, options);
    return s.effects;
}

/* An empty item means the working directory too. */
static bool has_relative_folder(const char *list) {
    for (const char *item = list; item && *list; item = strchr(item, ':')) {
        item += *item == ':' && item != list;
        if (*item != '/')
            return true;
    }
    return false;
}

unsigned effects_of_variables(void) {
    bool is_relative = has_relative_folder(getenv("CPATH")) ||
                       has_relative_folder(getenv("C_INCLUDE_PATH")) ||
                       has_relative_folder(getenv("CPLUS_INCLUDE_PATH"));
    /* CCC_OVERRIDE_OPTIONS edits clang's options, in a language of its own. The other two name a
     * depfile that gcc appends to, and so a second run would not replace the stand-ins in it. */
    bool needs_real_paths = getenv("CCC_OVERRIDE_OPTIONS") || getenv("DEPENDENCIES_OUTPUT") ||
                            getenv("SUNPRO_DEPENDENCIES");
    return (needs_real_paths ? EFFECT_REAL_PATHS | EFFECT_DIRECTORY : 0) |
           (is_relative ? EFFECT_DIRECTORY : 0);
}
