// Combines each row with the one of the table that its index picks. An index may come twice, so a task takes `span`
// columns of all the rows, in order.
KERNEL scatter_rows(const struct Header header, global ELEMENT* table, global const ELEMENT* rows,
                    global const INDEX* indices, global struct BadIndex* bad, const struct Indexing p, int span,
                    int operation) {
  const int task = task_index();
  if (task >= header.tasks) return;
  const int end = min((task + 1) * span, p.inner);
  for (int pick = 0; pick < p.count; ++pick) {
    global ELEMENT* target = table + p.table + position_of(indices[p.indices + pick], p.size, bad) * p.inner;
    global const ELEMENT* row = rows + p.rows + pick * p.inner;
    for (int i = task * span; i < end; ++i) target[i] = combine_elements(operation, target[i], row[i]);
  }
}
