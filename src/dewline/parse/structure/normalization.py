"""Applies every rewrite that text and Markdown have in common."""

from dewline.parse.dom import HtmlTree
from dewline.parse.structure.code_blocks import normalize_code_block
from dewline.parse.structure.composition import expand_templates
from dewline.parse.structure.formulas import replace_mathml, replace_tex_script
from dewline.parse.structure.inline import mark_script
from dewline.parse.structure.tabs import is_radio_label, label_tab_panels

_ANNOTATIONS = "[itemtype], [data-nosnippet]"


def normalize_tree(tree: HtmlTree) -> None:
    by_tag = tree.by_tag
    expand_templates(tree.root, by_tag["template"])
    for script in by_tag["script"]:
        if (script.attr("type") or "").startswith("math/tex"):
            replace_tex_script(script)
    tree.remove_invisible()
    for formula in by_tag["math"]:
        replace_mathml(formula)
    for element in tree.root.select(f"{_ANNOTATIONS}, [role]"):
        if role := element.attr("role"):
            tree.roles[element] = role
        if element.matches(_ANNOTATIONS):
            tree.annotated.append(element)
    tabs = [element for element, role in tree.roles.items() if role == "tab"]
    if tabs := tabs + list(filter(is_radio_label, by_tag["label"])):
        label_tab_panels(tree.body, tabs)
    for block in reversed(by_tag["pre"]):  # a table of line numbers nests blocks in a block
        normalize_code_block(block)
    for element in reversed(by_tag["sup"] + by_tag["sub"]):
        mark_script(element)
    for reading in by_tag["rt"] + by_tag["rp"]:  # ruby annotations split the word they annotate
        reading.extract()
