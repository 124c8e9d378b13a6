"""The read-only admin of one model: a filtered list, its CSV and a page for each row.

Django's own change list counts, offsets and lets the address name any column, and its change form
saves rows directly. None of that is wanted here, so none of its views is routed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, ClassVar, TypeVar

from django import forms
from django.contrib import admin
from django.core.exceptions import BadRequest, ValidationError
from django.db.models import Model, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.urls import URLPattern, re_path
from django.utils import timezone
from django.utils.text import slugify

from backoffice import actions, audit, cells, decisions, roles, spreadsheet
from backoffice.filters import Filter
from backoffice.models import Role
from backoffice.paging import PAGE_ROWS, SCAN_ROWS, Pager, Position
from backoffice.site import render

M = TypeVar("M", bound=Model)
Facts = list[tuple[str, object]]
ROW = r"(?P<pk>[\w-]{1,64})"


@dataclass(frozen=True)
class Column:
    title: str
    value: Callable[[Any], object]
    numeric: bool = False
    on_page: bool = True
    in_csv: bool = True


def moment(title: str, attribute: str, *, on_page: bool = True) -> Column:
    return Column(f"{title} (UTC)", lambda row: getattr(row, attribute), on_page=on_page)


def extra(title: str, value: Callable[[Any], object]) -> Column:
    """A column for the CSV alone."""
    return Column(title, value, on_page=False)


def table(columns: Sequence[Column], rows: Sequence[Any]) -> dict[str, Any]:
    shown = [column for column in columns if column.on_page]
    lines = [(row, [(column, column.value(row)) for column in shown]) for row in rows]
    return {"columns": shown, "lines": lines}


def facts_of(columns: Sequence[Column], row: Any) -> Facts:
    return [(column.title, column.value(row)) for column in columns]


class Listing(admin.ModelAdmin[M]):
    title: ClassVar[str]
    # What an empty list says: what would fill it, or what to do next.
    empty: ClassVar[str]
    hint: ClassVar[str] = ""
    columns: ClassVar[Sequence[Column]]
    role = Role.VIEWER
    # The indexed column that gives the order.
    key = "created_at"
    descending = True
    # Without one, rows have no page of their own.
    row_template = ""

    def rows(self) -> QuerySet[M]:
        return self.model._default_manager.all()

    def filters(self) -> list[Filter]:
        return []

    def buttons(self, request: HttpRequest) -> list[cells.Link]:
        return []

    def describe(self, request: HttpRequest, row: M) -> dict[str, Any]:
        """The context for `row_template`."""
        raise NotImplementedError

    def route(self, pattern: str, view: Callable[..., HttpResponseBase], name: str) -> URLPattern:
        def guarded(request: HttpRequest, **arguments: str) -> Any:
            roles.require(request, self.role)
            return view(request, **arguments)

        name = f"{self.opts.app_label}_{self.opts.model_name}_{name}"
        return re_path(f"^{pattern}$", self.admin_site.admin_view(guarded), name=name)

    def get_urls(self) -> list[URLPattern]:
        urls = [
            self.route("", self.list_page, "changelist"),
            self.route("export/", self.export, "export"),
        ]
        if self.row_template:
            urls.append(self.route(f"{ROW}/", self.row_page, "change"))
        return urls

    def list_page(self, request: HttpRequest) -> HttpResponse:
        form, pager = self._filtered(request)
        page = pager.page(self._position(request), size=PAGE_ROWS)
        context = {
            "listing": self,
            "form": form,
            "filtered": any(form.data[f.name] not in ("", f.default) for f in self.filters()),
            "table": table(self.columns, page.rows),
            "page": page,
            "scan_rows": SCAN_ROWS,
            "buttons": self.buttons(request),
            "bulk": actions.offered_in_bulk(request.user, self.model),
        }
        return render(request, "list", self.title, context)

    def export(self, request: HttpRequest) -> HttpResponseBase:
        form, pager = self._filtered(request)
        if form.errors:
            raise BadRequest("A filter is not valid.")
        chosen = ", ".join(f"{name}: {value}" for name, value in form.cleaned_data.items() if value)
        audit.record(request.user.get_username(), f"Export {self.title.lower()}", detail=chosen)
        columns = [column for column in self.columns if column.in_csv]
        return spreadsheet.download(
            f"{slugify(self.title)}-{timezone.now():%F}",
            [column.title for column in columns],
            ([column.value(row) for column in columns] for row in pager),
        )

    def row_page(self, request: HttpRequest, pk: str) -> HttpResponse:
        row = self.find(pk)
        context = {
            "row": row,
            "back": cells.Link(self.title, cells.list_url(self.model)),
            "buttons": actions.offered(request.user, row),
            "waiting": decisions.waiting_on(row),
        } | self.describe(request, row)
        return render(request, self.row_template, str(context.pop("title")), context)

    def find(self, pk: str) -> M:
        try:
            return self.rows().get(pk=pk)
        except (self.model.DoesNotExist, ValidationError, ValueError):  # type: ignore[attr-defined]
            raise Http404 from None

    def _filtered(self, request: HttpRequest) -> tuple[forms.Form, Pager[M]]:
        filters = self.filters()
        form = forms.Form({f.name: request.GET.get(f.name, f.default) for f in filters})
        form.fields = {f.name: f.field for f in filters}
        rows, residual = self.rows() if form.is_valid() else self.rows().none(), Q()
        for each in filters:
            if value := form.cleaned_data.get(each.name):
                if each.indexed:
                    rows = rows.filter(each.where(value))
                else:
                    residual &= each.where(value)
        return form, Pager(rows, residual, self.key, self.descending)

    def _position(self, request: HttpRequest) -> Position | None:
        if "after" not in request.GET:
            return None
        key = self.rows().query.resolve_ref(self.key).output_field
        try:
            values = [forms.CharField().clean(request.GET.get(name)) for name in ("after", "row")]
            place = key.to_python(values[0])
            if isinstance(place, datetime):
                place = place.astimezone(UTC)  # PostgreSQL takes fewer offsets than Python.
            return Position(place, self.opts.pk.to_python(values[1]))
        except (ValidationError, OverflowError):
            raise BadRequest("The address names no place in this list.") from None
