"""Finding the records and cells of CSV text, and copying cells.

A quotation mark opens a cell only at the cell's start, so `5" nail` is text. Inside, a doubled or escaped one is text.
"""

import cython

from reducer.kernels.memory import copy, find, occurrences

QUOTE = cython.declare(cython.uchar, 34)

# What `cut` and `split` say of a record, as bits.
BLANK = cython.declare(cython.int, 1)
LIKE_HEADER = cython.declare(cython.int, 2)
SPANS_LINES = cython.declare(cython.int, 4)
STRAY = cython.declare(cython.int, 8)  # Text follows a closing mark.
LATE_STRAY = cython.declare(cython.int, 16)  # It does so after the record's first line.
LINE_BREAK = cython.declare(cython.int, 32)  # In a cell that is not quoted.
MARKS = BLANK, LIKE_HEADER, SPANS_LINES, STRAY, LATE_STRAY, LINE_BREAK  # Python cannot see C's variables.


@cython.final
@cython.cclass
class Text:
    """`escape` is 0 where quotation marks are only doubled. Up to `padding` spaces after a separator are left out."""

    data: cython.const[cython.uchar][::1]
    size: cython.long
    delimiter: cython.uchar
    newline: cython.uchar
    quoted: cython.bint
    escape: cython.uchar
    padding: cython.long
    other_break: cython.long  # The next CR where lines end in LF, or the next LF where they end in CR.
    faults: cython.int

    def __init__(self, data, delimiter: int, newline: int, quoted: bool, escape: int, padding: int) -> None:
        self.data, self.size = memoryview(data), len(data)
        self.delimiter, self.newline, self.quoted = delimiter, newline, quoted
        self.escape, self.padding = escape, padding

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def closing(self, opening: cython.long, stop: cython.long) -> cython.long:
        """The mark that closes a quoted cell, or `stop`."""
        at: cython.long = opening + 1
        while (at := find(self.data, QUOTE, at, stop)) < stop:
            before: cython.long = at
            while self.escape and self.data[before - 1] == self.escape:
                before -= 1
            if (at - before) & 1:
                at += 1
            elif at + 1 < stop and self.data[at + 1] == QUOTE:
                at += 2
            else:
                break
        return at

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def follows_separator(self, at: cython.long, start: cython.long) -> cython.int:
        first: cython.long = max(start + 1, at - self.padding)
        while at > first and self.data[at - 1] == 32:
            at -= 1
        return self.data[at - 1] == self.delimiter

    def cut(
        self,
        at: cython.long,
        weights: cython.const[cython.long][:, ::1],
        totals: cython.const[cython.long][::1],
        ends: cython.int[::1],
        end_lines: cython.long[::1],
        marks: cython.uchar[::1],
    ) -> int:
        """Find whole records from `at` until `ends` is full, and give their number. Lines count from `at`.

        A run of empty rows is one BLANK record.
        A record is LIKE_HEADER if its bytes' weights add up to one of `totals`. The weights in row 0 hold
        until one is positive, and those in row 1 from then on. A negative one rules the record out at once.
        """
        count: cython.long = 0
        line: cython.long = 0
        byte: cython.uchar
        weight: cython.long
        with cython.nogil:
            quote: cython.long = find(self.data, QUOTE, at, self.size) if self.quoted else self.size
            while count < ends.shape[0]:
                first: cython.long = at
                start: cython.long = at
                while first < self.size and ((byte := self.data[first]) == self.delimiter or byte in (9, 10, 13, 32)):
                    first += 1
                    if byte == self.newline:
                        at, line = first, line + 1
                if at > start:
                    ends[count], end_lines[count], marks[count] = at, line, BLANK
                    count += 1
                    continue
                mark: cython.int = 0
                end: cython.long = find(self.data, self.newline, first, self.size)
                while quote < end:
                    if quote == at or self.follows_separator(quote, at):
                        quote = self.closing(quote, self.size)
                        if end < quote:
                            mark |= SPANS_LINES
                            line += occurrences(self.data, self.newline, end, quote)
                            end = find(self.data, self.newline, quote, self.size)
                        if end == self.size:
                            break
                        byte = self.data[quote + 1]
                        if byte != self.delimiter and byte != 10 and byte != 13:
                            mark |= STRAY | LATE_STRAY if mark & SPANS_LINES else STRAY
                        elif quote + 2 < end and self.data[quote + 2] == QUOTE:
                            quote += 2
                            continue
                    quote = find(self.data, QUOTE, quote + 1, self.size)
                if end == self.size:
                    break
                at = first
                total: cython.long = 0
                while at < end and (weight := weights[1 if total else 0, self.data[at]]) >= 0:
                    total += weight
                    at += 1
                if total and at == end:
                    place: cython.long
                    for place in range(totals.shape[0]):
                        mark |= LIKE_HEADER * (totals[place] == total)
                at = end + 1
                line += 1
                ends[count], end_lines[count], marks[count] = at, line, mark
                count += 1
        return count

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def before_line_end(self, start: cython.long, stop: cython.long) -> cython.long:
        while stop > start and self.data[stop - 1] in (10, 13):
            stop -= 1
        return stop

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def cell_end(self, at: cython.long, stop: cython.long) -> cython.long:
        """The separator after the cell that starts here, or `stop`. What is wrong with it is added to `faults`."""
        if self.quoted and at < stop and self.data[at] == QUOTE:
            at = self.closing(at, stop) + 1
            if at == stop or (at < stop and self.data[at] == self.delimiter):
                return at
            self.faults |= STRAY
        end: cython.long = find(self.data, self.delimiter, at, stop)
        if self.other_break < end:
            if self.other_break < at:
                self.other_break = find(self.data, 10 if self.newline == 13 else 13, at, self.size)
            self.faults |= LINE_BREAK * (self.other_break < end)
        return end

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def next_cell(self, separator: cython.long, stop: cython.long) -> cython.long:
        at: cython.long = separator + 1
        while at - separator <= self.padding and at < stop and self.data[at] == 32:
            at += 1
        return at

    def split(self, starts: cython.int[:], stops: cython.int[:]) -> tuple[int, int]:
        """Find the cells of a text that is one record, until `starts` is full. Gives their number, and its faults."""
        count: cython.long = 0
        at: cython.long = 0
        stop: cython.long = self.before_line_end(0, self.size)
        self.faults, self.other_break = 0, -1
        while at <= stop and count < starts.shape[0]:
            starts[count], stops[count] = at, self.cell_end(at, stop)
            at = self.next_cell(stops[count], stop)
            count += 1
        return count, self.faults

    def locate(
        self,
        offsets: cython.const[cython.int][::1],
        slots: cython.const[cython.int][::1],
        spare: cython.long,
        starts: cython.int[:, :],
        stops: cython.int[:, :],
        sizes: cython.long[::1],
    ) -> int:
        """Put where each record's cell k stands in `starts[slots[k]]` and `stops[slots[k]]`, and add to `sizes`.

        A slot of -1 passes a cell over. A record has a cell for each slot, and then at most `spare` empty ones.
        Gives the number of records before the first that is malformed.
        """
        row: cython.long = 0
        slot: cython.int
        with cython.nogil:
            self.faults, self.other_break = 0, -1
            while row + 1 < offsets.shape[0]:
                at: cython.long = offsets[row]
                stop: cython.long = self.before_line_end(at, offsets[row + 1])
                column: cython.long = 0
                while at <= stop and column < slots.shape[0]:
                    end: cython.long = self.cell_end(at, stop)
                    if (slot := slots[column]) >= 0:
                        starts[slot, row], stops[slot, row] = at, end
                        sizes[slot] += end - at
                    at = self.next_cell(end, stop)
                    column += 1
                while at <= stop and column < slots.shape[0] + spare:
                    end = self.cell_end(at, stop)
                    if end > at and not (self.quoted and end == at + 2 and self.data[at] == QUOTE):
                        break
                    at = self.next_cell(end, stop)
                    column += 1
                if self.faults or at <= stop or column < slots.shape[0]:
                    break
                row += 1
        return row

    def copy_cells(
        self,
        starts: cython.const[cython.int][:, :],
        stops: cython.const[cython.int][:, :],
        slots: cython.const[cython.int][::1],
        offsets: cython.int[::1],
        out: cython.uchar[::1],
    ) -> None:
        """Write the text of these slots' cells, one column after another, as an Arrow string array."""
        column: cython.long
        row: cython.long
        count: cython.long = 0
        to: cython.long = 0
        with cython.nogil:
            offsets[0] = 0
            for column in range(slots.shape[0]):
                for row in range(starts.shape[1]):
                    at: cython.long = starts[slots[column], row]
                    stop: cython.long = stops[slots[column], row]
                    inside: cython.bint = self.quoted and at < stop and self.data[at] == QUOTE
                    at += inside
                    while (inside or self.escape) and at < stop:
                        mark: cython.long = find(self.data, QUOTE, at, stop)
                        if self.escape:
                            mark = find(self.data, self.escape, at, mark)
                        to = copy(self.data, at, mark - at, out, to)
                        if (at := mark) == stop:
                            break
                        byte: cython.uchar = self.data[at]
                        after: cython.int = self.data[at + 1] if at + 1 < stop else -1
                        if (after == QUOTE and (inside or byte != QUOTE)) or (inside and after == byte):
                            at += 1
                        elif inside and byte == QUOTE:
                            inside = False
                            at += 1
                            continue
                        out[to] = self.data[at]
                        to += 1
                        at += 1
                    if at < stop:
                        to = copy(self.data, at, stop - at, out, to)
                    count += 1
                    offsets[count] = to
