"""What the dashboard's routes share: form handling with Post/Redirect/Get, and pagination."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from starlette.datastructures import UploadFile

from dewline.errors import DewlineError
from dewline.web.context import OperatorContext, RequestContext
from dewline.web.limits import MAX_UPLOAD_SIZE
from dewline.web.notices import Notice

PAGE_SIZE = 100
PageNumber = Annotated[int, Query(alias="page", ge=1, le=10**6)]


@dataclass
class PostedForm:
    values: dict[str, str]  # The text fields and the path parameters.
    upload: UploadFile | None

    def __getitem__(self, name: str) -> str:
        """Return the stripped value of the field `name`, which is empty if it was not sent."""
        return self.values.get(name, "").strip()

    def split_field(self, name: str, separator: str) -> list[str]:
        return list(filter(None, map(str.strip, self[name].split(separator))))


FormAction = Callable[[RequestContext, PostedForm], Notice]


def create_admin_router(prefix: str = "") -> APIRouter:
    return APIRouter(prefix=f"/admin{prefix}", include_in_schema=False)


def register_action(router: APIRouter, path: str) -> Callable[[FormAction], FormAction]:
    """Return a decorator that handles POST `path` with an action, for the operator only.

    The response is a redirect, so a reload never repeats the action. It leads to the form's `next`
    field, or else to the router's own page. After a `DewlineError` the form keeps its input.
    """

    def decorate(action: FormAction) -> FormAction:
        @router.post(path, name=action.__name__, max_body_size=MAX_UPLOAD_SIZE)
        def handle_post(
            context: OperatorContext, form: Annotated[PostedForm, Depends(_read_form)]
        ) -> Response:
            try:
                notice = action(context, form)
            except DewlineError as error:
                notice = Notice(
                    str(error), "error", form_values=form.values if _is_typed(form) else {}
                )
            return context.redirect(form["next"] or router.prefix, notice)

        return action

    return decorate


def paginate[T](items: list[T], page_number: int) -> tuple[list[T], bool]:
    """Return page `page_number` of `items`, and whether another page follows."""
    end = page_number * PAGE_SIZE
    return items[end - PAGE_SIZE : end], len(items) > end


def _is_typed(form: PostedForm) -> bool:
    """A button's hidden fields must not replace the values of another form on its page."""
    return "button" not in form.values


async def _read_form(context: OperatorContext) -> AsyncIterator[PostedForm]:
    """Parse the body only after the operator is authenticated."""
    async with context.request.form(max_files=1, max_part_size=MAX_UPLOAD_SIZE) as form:
        values = {name: value for name, value in form.items() if isinstance(value, str)}
        upload = form.get("file")
        yield PostedForm(
            values | context.request.path_params, upload if isinstance(upload, UploadFile) else None
        )
