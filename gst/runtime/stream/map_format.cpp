// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/stream/map_format.hpp"

// pkg-config's flags ask for the shared library, which meson.build leaves out.
#undef TOML_HEADER_ONLY
#undef TOML_SHARED_LIB
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <sstream>
#include <string_view>

#include "gst/base/text_file.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/untrusted_caps.hpp"

namespace jit {
namespace {

using namespace std::string_view_literals;
using types::FamilyId;
using types::MapError;

constexpr std::int64_t kVersion = 1;
// The parser bounds the nesting of values, but not that of dotted keys.
constexpr int kMostDotsInLine = 64;
constexpr std::size_t kMostEdges = 200'000;
constexpr std::size_t kLongestText = 4096;
constexpr double kHighestCost = 1e9;

int line_of(const toml::source_region& source) {
  return std::max(1, static_cast<int>(source.begin.line));
}

std::string in_quotes(std::string_view text) { return "'" + std::string(text) + "'"; }

std::string to_utf8(std::string bytes) {
  std::optional<std::string> text = from_utf16(std::move(bytes));
  if (!text) throw MapError(1, "the file begins as UTF-16 and is not. Save it as UTF-8");
  const gchar* end = nullptr;
  if (!g_utf8_validate_len(text->data(), text->size(), &end)) {
    throw MapError(1 + static_cast<int>(std::count(text->c_str(), end, '\n')),
                   "this is not UTF-8 text. Save the file as UTF-8");
  }
  return std::move(*text);
}

void check_nesting(const std::string& text) {
  int line = 1;
  int dots = 0;
  for (char last = 0; const char each : text) {
    if (each == '\n') ++line;
    dots = each == '\n' ? 0 : dots + (each == '.' && last != '.' ? 1 : 0);
    if (dots > kMostDotsInLine)
      throw MapError(line, "keys are nested too deeply: a line may have at most " +
                               std::to_string(kMostDotsInLine) + " dots");
    last = each;
  }
}

// The first element in a description that is not installed. No plugin is loaded to find out.
std::optional<std::string> missing_element(const std::string& description) {
  std::string word;
  bool expected = true;
  char quote = 0;
  for (const char each : description + "!") {
    if (quote != 0) {
      if (each == quote) quote = 0;
    } else if (each == '"' || each == '\'') {
      quote = each;
    } else if (each != '!' && !g_ascii_isspace(each)) {
      word += each;
    } else {
      const bool is_name =
          expected && !word.empty() && word.find_first_of("/.(=") == std::string::npos;
      if (is_name && !ObjectPtr<GstElementFactory>(gst_element_factory_find(word.c_str())))
        return word;
      expected = each == '!' || (expected && word.empty());
      word.clear();
    }
  }
  return std::nullopt;
}

// One table, with errors that name its line.
class Row {
 public:
  Row(const toml::table& table, std::initializer_list<std::string_view> keys) : table_(table) {
    for (const auto& [key, value] : table) {
      if (std::ranges::count(keys, key.str()) > 0) continue;
      std::string known;
      for (const std::string_view each : keys)
        known += (known.empty() ? "" : ", ") + std::string(each);
      throw MapError(line_of(key.source()),
                     "unknown key " + in_quotes(key.str()) + ". The keys here are " + known);
    }
  }

  [[nodiscard]] int line() const { return line_of(table_.source()); }
  [[nodiscard]] bool has(const char* key) const { return table_.contains(key); }

  [[noreturn]] void fail(const char* key, const std::string& cause) const {
    throw MapError(has(key) ? line_of(table_.get(key)->source()) : line(), cause);
  }

  [[nodiscard]] std::string text(const char* key) const { return word(key, table_.get(key)); }

  /// One, or a list.
  [[nodiscard]] std::vector<std::string> texts(const char* key) const {
    const toml::array* list = table_.get_as<toml::array>(key);
    if (list == nullptr) return {text(key)};
    if (list->empty()) fail(key, in_quotes(key) + " is an empty list");
    std::vector<std::string> words;
    for (const toml::node& each : *list) words.push_back(word(key, &each));
    return words;
  }

  [[nodiscard]] bool flag(const char* key) const {
    if (has(key) && !table_[key].is_boolean()) fail(key, in_quotes(key) + " must be true or false");
    return table_[key].value_or(false);
  }

  [[nodiscard]] double number(const char* key, double fallback) const {
    const double value = table_[key].value_or(fallback);
    if (has(key) &&
        (!table_[key].is_number() || std::isnan(value) || value < 0 || value > kHighestCost)) {
      fail(key, in_quotes(key) + " must be a number from 0 to 1e9");
    }
    return value;
  }

  [[nodiscard]] std::vector<const toml::table*> rows(const char* key) const {
    std::vector<const toml::table*> tables;
    if (!has(key)) return tables;
    const toml::array* list = table_.get_as<toml::array>(key);
    if (list == nullptr || (!list->empty() && !list->is_array_of_tables())) {
      fail(key, in_quotes(key) + " must be a list of tables, each headed [[" + key + "]]");
    }
    for (const toml::node& each : *list) tables.push_back(each.as_table());
    return tables;
  }

 private:
  [[nodiscard]] std::string word(const char* key, const toml::node* node) const {
    if (node == nullptr) fail(key, in_quotes(key) + " is missing");
    std::string value = node->value_or(std::string());
    if (value.empty() || value.size() > kLongestText || value.find('\0') != std::string::npos) {
      fail(key, in_quotes(key) + " must be text in quotes, of 1 to " +
                    std::to_string(kLongestText) + " bytes");
    }
    return value;
  }

  const toml::table& table_;
};

class Reader {
 public:
  types::MapParts read(const toml::table& document, const MapFinder& find) {
    // A later version may have other keys, so this comes first.
    if (document["version"].value_exact<std::int64_t>() != kVersion) {
      const toml::node* version = document.get("version");
      throw MapError(version != nullptr ? line_of(version->source()) : 1,
                     "the map must say version = 1, the only version that this library reads");
    }
    const Row top(document, {"version", "memory", "type", "scale", "edge", "adjust"});
    for (const toml::table* each : top.rows("memory")) {
      add_memory(Row(*each, {"map", "name", "caps", "element", "function", "cost", "optional"}),
                 find);
    }
    for (const toml::table* each : top.rows("type"))
      add_type(Row(*each, {"name", "caps", "avoid"}));
    for (const toml::table* each : top.rows("scale"))
      add_scale(Row(*each, {"name", "attributes", "values", "paced", "kept"}));
    for (const toml::table* each : top.rows("edge")) {
      add_edge(Row(*each,
                   {"from", "to", "kind", "element", "function", "cost", "stateful", "optional"}));
    }
    for (const toml::table* each : top.rows("adjust")) {
      add_adjustment(Row(
          *each, {"types", "scale", "to", "element", "function", "cost", "stateful", "optional"}));
    }
    return std::move(parts_);
  }

 private:
  void add_memory(const Row& row, const MapFinder& find) {
    if (!parts_.memory.empty()) throw MapError(row.line(), "a map may add only one memory");
    if (!find) row.fail("map", "a map that another builds on cannot add a memory itself");
    const std::string base = row.text("map");
    try {
      parts_ = find(base)->parts();
    } catch (const std::runtime_error& error) {
      row.fail("map", "cannot build on " + in_quotes(base) + ": " + error.what());
    }
    // Their own lines are in another file.
    for (types::Family& each : parts_.families) each.line = row.line();
    for (types::Transform& each : parts_.transforms) each.line = row.line();

    const CapsPtr caps = untrusted::parse_caps(row.text("caps"), untrusted::Author::kUser);
    const types::Type type = caps ? to_type(caps.get()) : types::Type();
    if (!is_device_memory(caps.get()) || !gst_caps_is_fixed(caps.get()) || !type.attributes.empty())
      row.fail("caps", "'caps' must be a media type and a memory, as video/x-raw(memory:VAMemory)");
    const std::size_t before = parts_.families.size();
    types::add_twins(parts_, type.domain.substr(0, type.domain.find('(')),
                     {row.text("name"), type, 0, row.line()}, add_transform(row, before));
    if (parts_.families.size() == before)
      row.fail("caps", in_quotes(base) + " has no type of that media type");
  }

  void add_type(const Row& row) {
    // The map refuses the first that is one too many.
    if (parts_.families.size() > types::kMostFamilies) return;
    const std::string name = row.text("name");
    if (std::ranges::count(parts_.families, name, &types::Family::name) > 0)
      row.fail("name", "there is a type named " + in_quotes(name) + " already");
    const std::string text = row.text("caps");
    const CapsPtr caps = untrusted::parse_caps(text, untrusted::Author::kUser);
    // With NaN in it, a type is not even equal to itself.
    if (!caps || !gst_caps_is_fixed(caps.get()) || to_type(caps.get()) != to_type(caps.get()))
      row.fail("caps", in_quotes(text) + " is not caps of one structure with fixed values");
    parts_.families.push_back({name, to_type(caps.get()),
                               static_cast<int>(std::ceil(row.number("avoid", 0))), row.line()});
  }

  void add_scale(const Row& row) {
    if (parts_.scales.size() > types::kMostScales) return;
    const types::Scale scale{row.text("name"),
                             row.texts("attributes"),
                             row.has("values") ? row.texts("values") : std::vector<std::string>(),
                             row.flag("paced"),
                             row.line(),
                             row.flag("kept")};
    if (std::ranges::count(parts_.scales, scale.name, &types::Scale::name) > 0)
      row.fail("name", "there is a scale named " + in_quotes(scale.name) + " already");
    if (scale.paced && (scale.attributes.size() > 1 || !scale.values.empty() ||
                        std::ranges::any_of(parts_.scales, &types::Scale::paced))) {
      row.fail("paced", "only one attribute can be paced, and its values must be numbers");
    }
    parts_.scales.push_back(scale);
  }

  void add_edge(const Row& row) {
    std::optional<types::Kinship> kinship;
    if (row.has("kind")) {
      constexpr std::array kKinds{"parent"sv, "child"sv, "sibling"sv};
      const auto* kind = std::ranges::find(kKinds, row.text("kind"));
      if (kind == kKinds.end()) row.fail("kind", "'kind' must be parent, child or sibling");
      kinship = static_cast<types::Kinship>(kind - kKinds.begin());
    }
    const std::vector<FamilyId> starts = families(row, "from");
    const std::vector<FamilyId> ends = families(row, "to");
    const std::size_t transform = add_transform(row, starts.size() * ends.size());
    for (const FamilyId from : starts) {
      for (const FamilyId to : ends) parts_.edges.push_back({from, to, transform, kinship});
    }
  }

  void add_adjustment(const Row& row) {
    std::optional<std::size_t> scale;
    if (row.has("scale")) {
      const auto found = std::ranges::find(parts_.scales, row.text("scale"), &types::Scale::name);
      if (found == parts_.scales.end())
        row.fail("scale", "unknown scale " + in_quotes(row.text("scale")));
      if (found->paced) row.fail("scale", "a paced scale takes no transform");
      scale = found - parts_.scales.begin();
    }
    const std::vector<FamilyId> members = families(row, "types");
    const std::size_t transform = add_transform(row, members.size());
    const std::vector<FamilyId> ends =
        row.has("to") ? families(row, "to") : std::vector<FamilyId>();
    if (row.has("to") && (!scale || ends.size() != 1))
      row.fail("to", "'to' must name one type, and needs a 'scale'");
    for (const FamilyId family : members)
      parts_.adjustments.push_back(
          {family, scale, transform, ends.empty() ? family : ends.front()});
  }

  // A domain stands for all of its types.
  [[nodiscard]] std::vector<FamilyId> families(const Row& row, const char* key) const {
    std::vector<FamilyId> ids;
    for (const std::string& name : row.texts(key)) {
      const std::size_t before = ids.size();
      const bool named = std::ranges::count(parts_.families, name, &types::Family::name) > 0;
      for (FamilyId id = 0; id < parts_.families.size(); ++id) {
        if (name == (named ? parts_.families[id].name : parts_.families[id].type.domain))
          ids.push_back(id);
      }
      if (ids.size() == before && parts_.families.size() <= types::kMostFamilies)
        row.fail(key, "unknown type " + in_quotes(name));
      if (ids.size() > kMostEdges) break;
    }
    return ids;
  }

  std::size_t add_transform(const Row& row, std::size_t uses) {
    if (parts_.edges.size() + parts_.adjustments.size() + uses > kMostEdges) {
      throw MapError(row.line(), "a map may have at most " + std::to_string(kMostEdges) + " edges");
    }
    if (row.has("element") == row.has("function"))
      throw MapError(row.line(), "give either 'element' or 'function'");
    types::Transform transform;
    (row.has("element") ? transform.element : transform.function) =
        row.text(row.has("element") ? "element" : "function");
    transform.cost = row.number("cost", 1);
    transform.stateful = row.flag("stateful");
    transform.line = row.line();
    const bool optional = row.flag("optional");
    if (const std::optional<std::string> missing = missing_element(transform.element)) {
      if (!optional)
        row.fail("element",
                 "unknown element " + in_quotes(*missing) + ". Install it, or say optional = true");
      transform.available = false;
    }
    parts_.transforms.push_back(std::move(transform));
    return parts_.transforms.size() - 1;
  }

  types::MapParts parts_;
};

void insert(toml::table& row, const char* key, const GValue* value) {
  if (G_VALUE_HOLDS_BOOLEAN(value)) {
    row.insert(key, g_value_get_boolean(value) != FALSE);
  } else if (G_VALUE_HOLDS_INT(value)) {
    row.insert(key, g_value_get_int(value));
  } else if (G_VALUE_HOLDS_DOUBLE(value)) {
    row.insert(key, g_value_get_double(value));
  } else if (G_VALUE_HOLDS_STRING(value) && g_value_get_string(value) != nullptr) {
    row.insert(key, g_value_get_string(value));
  } else if (GST_VALUE_HOLDS_CAPS(value) && gst_value_get_caps(value) != nullptr) {
    row.insert(key, to_text(gst_value_get_caps(value)));
  } else if (GST_VALUE_HOLDS_ARRAY(value)) {
    toml::array words;
    for (guint i = 0; i < gst_value_array_get_size(value); ++i) {
      const GValue* each = gst_value_array_get_value(value, i);
      words.push_back(G_VALUE_HOLDS_STRING(each) && g_value_get_string(each) != nullptr
                          ? g_value_get_string(each)
                          : "");
    }
    row.insert(key, std::move(words));
  } else {
    throw MapError(1, in_quotes(key) + " cannot be a " + G_VALUE_TYPE_NAME(value));
  }
}

}  // namespace

MapPtr parse_map(std::string bytes, const MapFinder& find) {
  if (bytes.size() > kLargestMapFile) throw MapError(1, "a map may be at most 1 MiB");
  std::string text = to_utf8(std::move(bytes));
  check_nesting(text);
  try {
    types::MapParts parts = Reader().read(toml::parse(text), find);
    return std::make_shared<LoadedMap>(std::move(parts), std::move(text));
  } catch (const toml::parse_error& error) {
    throw MapError(line_of(error.source()), std::string(error.description()));
  }
}

std::string rows_to_text(std::span<const GstStructure* const> rows) {
  std::ostringstream text;
  text << "version = " << kVersion << "\n";
  for (const GstStructure* fields : rows) {
    toml::table row;
    for (gint n = 0; n < gst_structure_n_fields(fields); ++n) {
      const gchar* key = gst_structure_nth_field_name(fields, n);
      insert(row, key, gst_structure_get_value(fields, key));
    }
    toml::array list;
    list.push_back(std::move(row));
    text << "\n" << toml::table{{gst_structure_get_name(fields), std::move(list)}} << "\n";
  }
  return text.str();
}

}  // namespace jit
