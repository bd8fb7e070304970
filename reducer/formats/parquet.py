"""Reading Parquet a few pages at a time, however large its row groups are."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from reducer.formats.arrow_types import is_list, items_of
from reducer.formats.splitting import BLOCK_BYTES

_MOST_BATCH_ROWS = 1 << 16
_MILLISECONDS_IN_NANOSECOND_RANGE = 2**63 // 10**6


class ParquetReader:
    """Row groups can be read at the same time, each on its own thread."""

    def __init__(self, file: Any) -> None:
        self._file = pa.PythonFile(file, "r") if not isinstance(file, pa.NativeFile) else file
        self.metadata = pq.read_metadata(self._file)
        self._int96_unit = "ns" if self._int96_fits_nanoseconds() else "us"
        schema = self._open(self._int96_unit).schema_arrow
        # What was added to the footer after the schema was stored is not in the schema.
        added = {key: value for key, value in (self.metadata.metadata or {}).items() if key != b"ARROW:schema"}
        self.schema = schema.with_metadata(added | (schema.metadata or {})) if added else schema

    def _open(self, int96_unit: str) -> pq.ParquetFile:
        # Without both settings pyarrow reads whole column chunks.
        return pq.ParquetFile(
            self._file,
            metadata=self.metadata,
            pre_buffer=False,
            buffer_size=max(min((4 << 20) // max(self.metadata.num_columns, 1), 1 << 18), 1 << 12),
            coerce_int96_timestamp_unit=int96_unit,
            arrow_extensions_enabled=True,
            page_checksum_verification=True,
        )

    def _int96_fits_nanoseconds(self) -> bool:
        """INT96 times outside 1677 to 2262 wrap round silently as nanoseconds, so their columns are read first."""
        schema = self.metadata.schema
        columns = [at for at in range(len(schema)) if schema.column(at).physical_type == "INT96"]
        if not columns:
            return True
        groups = range(self.metadata.num_row_groups)
        batches = self._open("ms").reader.iter_batches(_MOST_BATCH_ROWS, groups, columns, use_threads=False)
        return all(_fits_nanoseconds(column) for batch in batches for column in batch.columns)

    def batches(self, group: int) -> Iterator[pa.RecordBatch]:
        """Batches of about a block. The footer gives encoded sizes only, so the size follows what rows decode to."""
        file = self._open(self._int96_unit)
        stored = self.metadata.row_group(group)
        most = min(max(2 * BLOCK_BYTES * stored.num_rows // max(stored.total_byte_size, 1), 1), _MOST_BATCH_ROWS)
        rows = min(most, 16)
        for batch in file.iter_batches(rows, [group], use_threads=False):
            rows = max(min(BLOCK_BYTES * len(batch) // max(batch.get_total_buffer_size(), 1), 16 * rows, most), 1)
            file.reader.set_batch_size(rows)
            yield batch

    @property
    def lane_bytes(self) -> int:
        """What reading one row group holds: for each column a page and a dictionary, packed and unpacked."""
        # DuckDB writes pages of up to 100 MB; other writers keep to about 1 MB.
        page_bytes = 100 << 20 if "duckdb" in (self.metadata.created_by or "").lower() else 2 << 20
        groups = map(self.metadata.row_group, range(min(self.metadata.num_row_groups, 8)))
        held = (
            sum(min(group.column(at).total_uncompressed_size, page_bytes) for at in range(group.num_columns))
            for group in groups
        )
        return 2 * max(held, default=0) + 4 * BLOCK_BYTES


def _fits_nanoseconds(array: pa.Array) -> bool:
    if pa.types.is_timestamp(array.type):
        return (pc.max(pc.abs(array.view(pa.int64()))).as_py() or 0) < _MILLISECONDS_IN_NANOSECOND_RANGE
    if is_list(array.type):
        return _fits_nanoseconds(items_of(array)[0])
    return not pa.types.is_struct(array.type) or all(map(_fits_nanoseconds, array.flatten()))
