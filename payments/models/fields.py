from typing import TYPE_CHECKING, Any

from django.db import models

if TYPE_CHECKING:
    _Text = models.CharField[str, str]
else:
    _Text = models.CharField


class IdField(_Text):
    """One of our own ids, compared byte by byte."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"max_length": 32, "db_collation": "C", **kwargs})

    def db_type(self, connection: Any) -> str:
        # Under the name "varchar" Django would add a second index for LIKE, which "C" already has.
        return f"character varying({self.max_length})"
