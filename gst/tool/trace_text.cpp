// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/trace_text.hpp"

#include <iostream>
#include <stdexcept>

#include "gst/base/text.hpp"
#include "gst/core/analysis/advice.hpp"
#include "gst/tracer/table.hpp"

namespace jit::tool {

std::string describe_run(const trace::Trace& trace) {
  const trace::Summary summary = summarize(trace);
  std::string text;
  for (const std::string& line : to_lines(trace, summary)) text += line + "\n";
  for (const trace::Advice& advice : advise(trace, summary))
    text += "\n" + printable(advice.text) + "\n";
  return text;
}

void print(const std::string& text) {
  if (!(std::cout << text << std::flush)) throw std::runtime_error("The output cannot be written.");
}

}  // namespace jit::tool
