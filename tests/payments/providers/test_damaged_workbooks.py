import io

import openpyxl
import pytest

from payments.providers.reports.grid import grids
from payments.providers.reports.protocol import BadReport


@pytest.mark.parametrize("member", [b"docProps/core.xml", b"xl/worksheets/sheet1.xml"])
def test_a_workbook_whose_packing_is_damaged_is_refused(tmp_path, member):
    openpyxl.Workbook().save(file := io.BytesIO())
    content = bytearray(file.getvalue())
    content[content.index(member) + len(member)] = 0xFF  # Deflate has no block of this type.
    (path := tmp_path / "report.xlsx").write_bytes(content)

    with pytest.raises(BadReport, match="not an XLSX workbook"):
        list(grids(path)[0]())
