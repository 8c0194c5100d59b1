// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tracer/output.hpp"

#include <glib.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "gst/base/text.hpp"
#include "gst/core/analysis/findings.hpp"

namespace jit::trace {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const std::string& what, const std::string& path, int error) {
  throw std::runtime_error(what + " cannot be written to " + path + ": " + g_strerror(error));
}

fs::file_status own_status(const std::string& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored);
}

}  // namespace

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

void save(const std::string& what, const std::string& path, const std::string& text) {
  // A link, a pipe or a device must stay what it is.
  const fs::file_status status = own_status(path);
  if (!fs::exists(status) || fs::is_regular_file(status)) {
    constexpr int kAnyone = 0666;
    if (g_file_set_contents_full(path.c_str(), text.data(), std::ssize(text),
                                 G_FILE_SET_CONTENTS_CONSISTENT, kAnyone, nullptr)) {
      return;
    }
  }
  std::ofstream file(path);
  if (!(file << text << std::flush)) refuse(what, path, errno);
}

void try_saving(const std::string& what, const std::string& path) {
  std::error_code ignored;
  // Opening and closing a pipe would end its reader.
  if (fs::is_fifo(path, ignored)) {
    if (access(path.c_str(), W_OK) != 0) refuse(what, path, errno);
    return;
  }
  const bool existed = fs::exists(own_status(path));
  if (!std::ofstream(path, std::ios::app)) refuse(what, path, errno);
  if (!existed) fs::remove(path, ignored);
}

}  // namespace jit::trace
