"""Texts in C: safe literals, and the tables with which a cell finds its category."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache

from flashctl.literals.categories import Categories, fold

_LAST_FOLDED = 0x2FA1D  # no later character has another case or a decomposition

CATEGORY = """
struct pair { const char *text, *meaning; };
struct pairs { const struct pair *first; size_t count; };

static const struct pair *find(const char *text, struct pairs pairs)
{
    const void *found = bsearch(text, pairs.first, pairs.count, sizeof *pairs.first, compare);
    return (const struct pair *)found;
}

/* The known text that a cell stands for, NULL if it is missing, or else the cell itself.
 * `letters` folds the case of each UTF-8 character, and turns a space into nothing. */
static const char *category(const char *cell, struct pairs exact, struct pairs folded,
                            struct pairs letters)
{
    const struct pair *found = cell ? find(cell, exact) : NULL;
    const char *at, *start = NULL, *end = cell;
    char *key;
    size_t length = 0, size;
    if (!cell || found) return found ? found->meaning : NULL;
    if (!(key = (char *)calloc(3 * strlen(cell) + 1, 1))) return cell; /* folding can triple it */
    for (at = cell; *at; at += size) {
        char letter[5] = {0};
        const char *plain;
        for (size = 1; size < 4 && (at[size] & 0xC0) == 0x80; size++) {}
        plain = (found = find((char *)memcpy(letter, at, size), letters)) ? found->meaning : letter;
        if (*plain) start = start ? start : at, end = at + size;
        memcpy(key + length, plain, strlen(plain));
        length += strlen(plain);
    }
    found = find(key, folded);
    length = start ? (size_t)(end - start) : 0;
    memcpy(key, start ? start : cell, length);
    key[length] = 0;
    found = find(key, exact) ? find(key, exact) : found;
    free(key);
    return found ? found->meaning : cell;
}
"""


def literal(text: str) -> str:
    """It is safe in a comment too: no quote, slash, star or trigraph is left."""
    unsafe = rb"[^A-Za-z0-9 _.,:;()\[\]<>=+%#-]"
    return '"' + re.sub(unsafe, lambda byte: b"\\%03o" % byte[0][0], text.encode()).decode() + '"'


def category_lines(name: str, cell: str, categories: Categories) -> list[str]:
    """Statements that define `name` as the category of a cell."""
    # C does not join accents to their letters, so each text is listed with them apart too.
    apart = {unicodedata.normalize("NFD", text): to for text, to in categories.exact.items()}
    tables: dict[str, Mapping[str, str | None]] = {
        "exact": apart | categories.exact,
        "folded": categories.folded or {"": None},
        "letters": _letters(categories.folded),
    }
    lines = []
    for table, pairs in tables.items():
        lines.append(f"static const struct pair {table}_{name}[] = {{")
        # Code points sort as their UTF-8 bytes do, which is the order that bsearch needs.
        for text, meaning in sorted(pairs.items()):
            lines.append(
                f"    {{{literal(text)}, {'NULL' if meaning is None else literal(meaning)}}},"
            )
        lines.append("};")
    arguments = (f"(struct pairs){{{table}_{name}, {len(tables[table])}}}" for table in tables)
    return [*lines, f"const char *const {name} = category({cell}, {', '.join(arguments)});"]


def _letters(keys: Iterable[str]) -> dict[str, str]:
    """Only those that can fold into a part of some key."""
    alphabet = set("".join(keys))
    return {letter: plain for letter, plain in _foldings().items() if alphabet.issuperset(plain)}


@cache
def _foldings() -> dict[str, str]:
    letters = map(chr, range(_LAST_FOLDED + 1))
    return {letter: plain for letter in letters if (plain := fold(letter)) != letter}
