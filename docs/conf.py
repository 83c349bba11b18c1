"""Sphinx settings. The API reference is written at build time from each module's `__all__`."""

import functools
import importlib
import inspect
import re
import typing

import ocojax

project = "ocojax"
release = ocojax.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 4
smartquotes = False  # They would rewrite x' and --flag.
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 100
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "none"  # Most are aliases of Any.
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False

MODULES = ["ocojax.adversaries", "ocojax.optim", "ocojax.estimators", "ocojax"]
# Titles by subpackage, in the order of the page. Any other follows under its own name.
TOPICS = {
    "engine": "Playing",
    "sweeps": "Sweeps",
    "report": "Figures",
    "learners": "Learners",
    "regularizers": "Regularizers",
    "domains": "Domains",
    "adversaries": "Adversaries",
    "optim": "Optimizers",
    "estimators": "Estimators",
    "apps": "Applications",
    "theory": "Theory",
    "solvers": "Solvers",
    "core": "Contexts, fields and warnings",
}


def ours(thing):
    return getattr(thing, "__module__", "").startswith("ocojax.")


def returned(function):
    hint = function.__annotations__.get("return") if inspect.isfunction(function) else None
    return [cls for cls in typing.get_args(hint) or [hint] if inspect.isclass(cls) and ours(cls)]


@functools.cache
def public():
    """What is exported, and the classes that its functions return, each with its import path."""
    paths = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            if callable(thing := getattr(module, name)):
                paths[thing] = f"{module.__name__}.{name}"
    results = [cls for thing in paths for cls in returned(thing) if cls not in paths]
    return paths | {cls: f"{cls.__module__}.{cls.__name__}" for cls in results}


def base_of(cls):
    return next((base for base in cls.__mro__[1:] if base in public()), None)


def members(cls):
    """Methods and properties, less those that the entry of the base class already describes."""
    base = base_of(cls)
    return dict.fromkeys(
        name
        for owner in cls.__mro__
        if ours(owner) and not (base and issubclass(base, owner))
        for name, member in vars(owner).items()
        if not name.startswith("_")
        and (inspect.isroutine(member) or isinstance(member, property))
        and not name.endswith("_request")  # scikit-learn adds these to each estimator.
        and (member.__doc__ or not hasattr(base, name))
    )


def entry(thing, path):
    lines = [f".. auto{'class' if inspect.isclass(thing) else 'function'}:: {path}"]
    if inspect.isclass(thing) and (names := members(thing)):
        lines += [f":members: {', '.join(names)}", ":undoc-members:"]
    return "```{eval-rst}\n" + "\n   ".join(lines) + "\n```"


def write_reference(app, page, source):
    if page == "api":
        topics = {topic: [] for topic in TOPICS}
        for thing, path in public().items():
            topics.setdefault(thing.__module__.split(".")[1], []).append(entry(thing, path))
        for topic, entries in topics.items():
            source[0] += "\n\n".join(["", f"## {TOPICS.get(topic, topic)}", *entries])


def escape(match):
    return f"\\ ``{match[1]}``\\ " if match[1] else f"\\{match[0]}"


def verbatim(app, what, name, thing, options, lines):
    """Keep plain-text maths and `code` from being read as reStructuredText."""
    # An empty comment stops napoleon from taking the words before a property's colon for a type.
    blocks = [".."] if lines and what in ("property", "attribute") else []
    for block in re.split(r"\n{2,}", "\n".join(lines)):
        if block.startswith(" "):
            blocks.append(f"::\n\n{block}")
        elif block.startswith(">>>"):
            blocks.append(block)
        else:
            # The last case is a sentence such as "f.", which would start a lettered list.
            blocks.append(re.sub(r"`([^`]+)`|[*|\\]|_\b|(?<=\b[A-Za-z])\.(?= )", escape, block))
    if inspect.isclass(thing) and (base := base_of(thing)):
        blocks.insert(0, f"Extends :class:`~{public()[base]}`.")
    if results := returned(thing) if what == "function" else []:
        blocks.append(":rtype: " + " or ".join(f":class:`~{public()[cls]}`" for cls in results))
    lines[:] = [*"\n\n".join(blocks).splitlines(), ""]


def setup(app):
    app.connect("source-read", write_reference)
    app.connect("autodoc-process-docstring", verbatim, priority=400)  # Before napoleon.
