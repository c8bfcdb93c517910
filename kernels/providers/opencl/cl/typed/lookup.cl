// A gather. A task is `span` neighbouring elements of the `total` in the output.
KERNEL lookup(const struct Header header, global BITS* rows, global const BITS* table, global const INDEX* indices,
              global struct BadIndex* bad, const struct Indexing p, int span, int total) {
  const int task = task_index();
  if (task >= header.tasks) return;
  int at = task * span;
  const int end = min(at + span, total);
  int column = at % p.inner;
  int pick = at / p.inner % p.count;
  int outer = at / p.inner / p.count;
  while (at < end) {
    const int from =
        p.table + (outer * p.size + position_of(indices[p.indices + pick], p.size, bad)) * p.inner + column;
    const int length = min(p.inner - column, end - at);
    for (int i = 0; i < length; ++i) rows[p.rows + at + i] = table[from + i];
    at += length;
    column = 0;
    if (++pick < p.count) continue;
    pick = 0;
    ++outer;
  }
}
