"""A form for the most common entries of dewline.toml."""

from fastapi import Response

from dewline.store.settings_file import edit_settings
from dewline.web.context import OperatorContext, RequestContext
from dewline.web.notices import Notice
from dewline.web.routes.admin.forms import PostedForm, create_admin_router, register_action
from dewline.web.views.templates import render_page

router = create_admin_router("/settings")

_TEXT_FIELDS = [("web", "name"), ("web", "operator"), ("contact",), ("delay",)]
_CHECKBOX_FIELDS = [("web", "open_submission"), ("search", "log_queries")]


@router.get("")
def show_settings(context: OperatorContext) -> Response:
    settings = context.state.settings
    current_values = {
        "name": settings.web.name,
        "operator": settings.web.operator,
        "contact": settings.contact,
        "delay": f"{settings.delay:g}s",
        "open_submission": settings.web.open_submission,
        "log_queries": settings.search.log_queries,
    }
    overridden = [name for name in current_values if _is_overridden(context, name)]
    return render_page(
        context, "admin/settings.html", current_values=current_values, overridden=overridden
    )


@register_action(router, "")
def save_settings(context: RequestContext, form: PostedForm) -> Notice:
    """Options of `serve` are not saved: `--delay 0` must not become permanent."""
    changes: dict[tuple[str, ...], object] = {
        key: form[key[-1]] or None for key in _TEXT_FIELDS if not _is_overridden(context, key[-1])
    }
    changes |= {key: bool(form[key[-1]]) or None for key in _CHECKBOX_FIELDS}
    edit_settings(context.collection.data_directory, changes)
    context.state.reload_settings(immediately=True)
    return Notice("Saved the settings.")


def _is_overridden(context: RequestContext, name: str) -> bool:
    overrides = context.state.config.overrides
    return name in overrides or name in overrides.get("web", {})
