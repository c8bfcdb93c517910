// Reduces integers or booleans. A team takes one line, and is no larger than that is long.
KERNEL reduce_exactly(const struct Header header, global ELEMENT* output, global const ELEMENT* input,
                      const struct Steps start, const struct AxisLines lines, int operation) {
  local ELEMENT shared[GROUP];
  const struct Line line = find_line(header.tasks, lines);
  const struct Team team = line.team;
  input += start.first + line.start;
  ELEMENT result = team.busy ? VALUE(input[team.member * line.step]) : 0;
  for (int i = team.member + team.size; i < line.length; i += team.size) {
    result = combine_elements(operation, result, input[i * line.step]);
  }
  ACROSS_TEAM(ELEMENT, result, team, shared, combine_elements(operation, x, y))
  if (team.busy && team.member == 0) output[start.target + team.index] = result;
}
