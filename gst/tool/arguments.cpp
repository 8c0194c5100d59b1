// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/arguments.hpp"

#include <algorithm>
#include <charconv>
#include <iomanip>
#include <sstream>
#include <utility>

#include "gst/tool/usage.hpp"

namespace jit::tool {

void Options::flag(std::string name, bool& into) {
  options_.push_back({std::move(name), false, [&into](const std::string&) { into = true; }});
}

void Options::text(std::string name, std::function<void(std::string)> take) {
  options_.push_back({std::move(name), true, std::move(take)});
}

void Options::number(const std::string& name, double least, double most,
                     std::function<void(double)> take) {
  text(name, [=, take = std::move(take)](const std::string& word) {
    double value = 0;
    const char* end = word.data() + word.size();
    if (std::from_chars(word.data(), end, value).ptr == end && value >= least && value <= most) {
      take(value);
      return;
    }
    std::ostringstream message;
    message << std::setprecision(8) << name << " takes a number from " << least << " to " << most
            << ", not \"" << word << "\".\n";
    throw UsageError(message.str());
  });
}

std::vector<std::string> Options::parse(const std::vector<std::string>& words) const {
  std::vector<std::string> others;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      others.insert(others.end(), word + 1, words.end());
      break;
    }
    if (!word->starts_with('-')) {
      others.push_back(*word);
      continue;
    }
    const std::string name = word->substr(0, word->find('='));
    const auto option = std::ranges::find(options_, name, &Option::name);
    // A value is not quoted back, as it may be a URL with a password.
    if (option == options_.end())
      throw UsageError("Unknown option: " + name.substr(0, name.find(':')) + "\n");
    if (!option->has_value && name != *word) throw UsageError(name + " takes no value.\n");
    if (!option->has_value) {
      option->take("");
    } else if (name != *word) {
      option->take(word->substr(name.size() + 1));
    } else if (++word != words.end()) {
      option->take(*word);
    } else {
      throw UsageError(name + " needs a value.\n");
    }
  }
  return others;
}

std::string join_words(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : " ") + word;
  return text;
}

}  // namespace jit::tool
