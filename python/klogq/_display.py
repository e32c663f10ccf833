"""Log text for a notebook or a terminal, where it must stay text."""

import html


def plain(text: str, width: int | None = None) -> str:
    """Spells out control characters, and cuts the text after `width` characters."""
    cut = text if width is None or len(text) <= width else text[: width - 1] + "…"
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in cut)


def markup(text: str, width: int | None = None) -> str:
    """Like `plain`, for HTML."""
    return html.escape(plain(text, width))


def block(inner: str) -> str:
    """Wraps HTML so that a notebook does not take the text between two `$` for a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{inner}</div>'
