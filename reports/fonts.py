"""Finds installed fonts for the letters that Matplotlib's own font lacks, such as Chinese ones."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

DEFAULT_FAMILY = "DejaVu Sans"
END_OF_LATIN = 0x250


class Fonts(NamedTuple):
    families: tuple[str, ...] = (DEFAULT_FAMILY,)
    truetype: bool = True  # Matplotlib can embed any other font in a PDF only as Type 3
    missing: str = ""  # the letters that no installed font has

    @property
    def advice(self) -> str:
        return (
            f"No installed font has the letters {self.missing[:10]}, so the figures show boxes in "
            "their place. For Chinese, install WenQuanYi Micro Hei (apt install "
            "fonts-wqy-microhei) or Noto Sans CJK. Then write the figures again."
        )


def fonts_for(text: str) -> Fonts:
    letters = frozenset(c for c in set(text) if ord(c) >= END_OF_LATIN and c.isalpha())
    return _covering(letters) if letters else Fonts()


@cache
def _covering(letters: frozenset[str]) -> Fonts:
    from matplotlib import font_manager

    missing = letters - _letters_of(font_manager.findfont(DEFAULT_FAMILY), letters)[0]
    families, truetype = [DEFAULT_FAMILY], True
    # Matplotlib's cached list would not have a font that was installed after the advice was given.
    paths = sorted(font_manager.findSystemFonts(), key=_plainest_first) if missing else []
    for path in paths:
        covered, is_truetype = _letters_of(path, missing)
        if covered:
            with suppress(OSError, RuntimeError, NotImplementedError):  # such as a bitmap font
                font_manager.fontManager.addfont(path)
                families.append(font_manager.get_font(path).family_name)
                missing, truetype = missing - covered, truetype and is_truetype
        if not missing:
            break
    return Fonts(tuple(families), truetype, "".join(sorted(missing)))


def _plainest_first(path: str) -> tuple[bool, bool, str]:
    name = Path(path).name.lower()
    return "lastresort" in name, not any(word in name for word in ("hei", "msyh", "sans")), name


def _letters_of(path: str, letters: frozenset[str]) -> tuple[set[str], bool]:
    """Returns those of `letters` that a font file has, and whether its outlines are TrueType."""
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(path)
    except OSError, RuntimeError:
        return set(), False
    profile = font.get_sfnt_table("maxp")  # its version is 0.5 for PostScript outlines
    is_truetype = profile is not None and profile["version"][0] == 1
    return {letter for letter in letters if font.get_char_index(ord(letter))}, is_truetype
