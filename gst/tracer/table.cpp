// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tracer/table.hpp"

#include <glib.h>

#include <algorithm>

#include "gst/base/text.hpp"
#include "gst/core/analysis/findings.hpp"

namespace jit::trace {

std::vector<std::string> to_lines(const Trace& trace, const Summary& summary) {
  constexpr std::size_t kMaxNameWidth = 40;
  constexpr std::size_t kColumn = 9;
  std::vector<std::string> lines = findings(trace, summary);
  lines.insert(lines.begin(), verdict(trace, summary));
  std::ranges::transform(lines, lines.begin(), printable);
  if (trace.nodes.empty()) return lines;

  lines.emplace_back();
  auto rows = table_cells(trace, summary);
  glong width = 0;
  for (auto& row : rows) {
    row.front() = shortened(printable(row.front()), kMaxNameWidth);
    width = std::max(width, g_utf8_strlen(row.front().c_str(), -1));
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const bool marked = i > 0 && summary.order[i - 1] == summary.bottleneck;
    std::string& line = lines.emplace_back(marked ? "> " : "  ");
    line += rows[i].front();
    line.append(width - g_utf8_strlen(rows[i].front().c_str(), -1), ' ');
    for (auto cell = rows[i].begin() + 1; cell != rows[i].end(); ++cell)
      line.append(kColumn - std::min(kColumn - 1, cell->size()), ' ').append(*cell);
  }
  return lines;
}

}  // namespace jit::trace
