// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/stream/caps_types.hpp"

#include <optional>

namespace jit {
namespace {

using types::Allowed;
using types::Value;

struct OwnedValue : GValue {
  OwnedValue() : GValue{} {}
  ~OwnedValue() { g_value_unset(this); }
  OwnedValue(const OwnedValue&) = delete;
  OwnedValue& operator=(const OwnedValue&) = delete;
};

Value to_value(const GValue* value) {
  if (G_VALUE_HOLDS_INT(value)) return g_value_get_int(value);
  if (G_VALUE_HOLDS_DOUBLE(value)) return g_value_get_double(value);
  if (G_VALUE_HOLDS_STRING(value) && g_value_get_string(value) != nullptr)
    return std::string(g_value_get_string(value));
  if (GST_VALUE_HOLDS_FRACTION(value)) {
    return types::Fraction{gst_value_get_fraction_numerator(value),
                           gst_value_get_fraction_denominator(value)};
  }
  // A structure's text has the value's type in it, which the value's own text lacks.
  const StructurePtr holder(gst_structure_new_empty("opaque"));
  gst_structure_set_value(holder.get(), "value", value);
  return types::Opaque{StringPtr(gst_structure_to_string(holder.get())).get()};
}

std::optional<Allowed> to_allowed(const GValue* value) {
  if (GST_VALUE_HOLDS_INT_RANGE(value)) {
    return types::Range{gst_value_get_int_range_min(value), gst_value_get_int_range_max(value),
                        gst_value_get_int_range_step(value)};
  }
  if (GST_VALUE_HOLDS_DOUBLE_RANGE(value))
    return types::Range{gst_value_get_double_range_min(value),
                        gst_value_get_double_range_max(value)};
  if (GST_VALUE_HOLDS_FRACTION_RANGE(value)) {
    return types::Range{to_value(gst_value_get_fraction_range_min(value)),
                        to_value(gst_value_get_fraction_range_max(value))};
  }
  if (gst_value_is_fixed(value)) return std::vector{to_value(value)};
  if (!GST_VALUE_HOLDS_LIST(value)) return std::nullopt;
  std::vector<Value> values;
  for (guint i = 0; i < gst_value_list_get_size(value); ++i) {
    const GValue* each = gst_value_list_get_value(value, i);
    if (!gst_value_is_fixed(each)) return std::nullopt;
    values.push_back(to_value(each));
  }
  return values.empty() ? std::nullopt : std::optional<Allowed>(values);
}

void write(GValue* to, const Value& value) {
  if (const auto* whole = std::get_if<int>(&value)) {
    g_value_set_int(g_value_init(to, G_TYPE_INT), *whole);
  } else if (const auto* real = std::get_if<double>(&value)) {
    g_value_set_double(g_value_init(to, G_TYPE_DOUBLE), *real);
  } else if (const auto* fraction = std::get_if<types::Fraction>(&value)) {
    gst_value_set_fraction(g_value_init(to, GST_TYPE_FRACTION), fraction->numerator,
                           fraction->denominator);
  } else if (const auto* word = std::get_if<std::string>(&value)) {
    g_value_set_string(g_value_init(to, G_TYPE_STRING), word->c_str());
  } else if (const StructurePtr holder{
                 gst_structure_from_string(std::get<types::Opaque>(value).text.c_str(), nullptr)}) {
    gst_value_init_and_copy(to, gst_structure_get_value(holder.get(), "value"));
  }
}

void write(GValue* to, const types::Range& range) {
  if (const auto* whole = std::get_if<int>(&range.least)) {
    gst_value_set_int_range_step(g_value_init(to, GST_TYPE_INT_RANGE), *whole,
                                 std::get<int>(range.most), range.step);
  } else if (const auto* real = std::get_if<double>(&range.least)) {
    gst_value_set_double_range(g_value_init(to, GST_TYPE_DOUBLE_RANGE), *real,
                               std::get<double>(range.most));
  } else {
    const auto least = std::get<types::Fraction>(range.least);
    const auto most = std::get<types::Fraction>(range.most);
    gst_value_set_fraction_range_full(g_value_init(to, GST_TYPE_FRACTION_RANGE), least.numerator,
                                      least.denominator, most.numerator, most.denominator);
  }
}

void write(GValue* to, const std::vector<Value>& values) {
  if (values.size() == 1) {
    write(to, values.front());
    return;
  }
  g_value_init(to, GST_TYPE_LIST);
  for (const Value& value : values) {
    OwnedValue each;
    write(&each, value);
    if (G_IS_VALUE(&each)) gst_value_list_append_value(to, &each);
  }
}

std::string domain_of(const GstCaps* caps, guint index) {
  std::string domain = gst_structure_get_name(gst_caps_get_structure(caps, index));
  const GstCapsFeatures* features = gst_caps_get_features(caps, index);
  if (gst_caps_features_is_any(features) ||
      gst_caps_features_is_equal(features, GST_CAPS_FEATURES_MEMORY_SYSTEM_MEMORY))
    return domain;
  return domain + "(" + StringPtr(gst_caps_features_to_string(features)).get() + ")";
}

}  // namespace

std::vector<types::Pattern> to_patterns(const GstCaps* caps) {
  std::vector<types::Pattern> patterns(gst_caps_get_size(caps));
  for (guint i = 0; i < patterns.size(); ++i) {
    const GstStructure* fields = gst_caps_get_structure(caps, i);
    patterns[i].domain = domain_of(caps, i);
    for (gint n = 0; n < gst_structure_n_fields(fields); ++n) {
      const gchar* name = gst_structure_nth_field_name(fields, n);
      if (auto allowed = to_allowed(gst_structure_get_value(fields, name)))
        patterns[i].attributes.emplace(name, std::move(*allowed));
    }
  }
  return patterns;
}

types::Type to_type(const GstCaps* caps) {
  const std::vector<types::Pattern> patterns = to_patterns(caps);
  return patterns.empty() ? types::Type{} : patterns.front().fixed_part();
}

CapsPtr to_caps(const types::Pattern& pattern) {
  const bool plain = !pattern.domain.ends_with(')');
  CapsPtr caps((plain ? gst_caps_new_empty_simple : gst_caps_from_string)(pattern.domain.c_str()));
  for (const auto& [name, allowed] : pattern.attributes) {
    OwnedValue value;
    std::visit([&value](const auto& each) { write(&value, each); }, allowed);
    if (G_IS_VALUE(&value)) gst_caps_set_value(caps.get(), name.c_str(), &value);
  }
  return caps;
}

CapsPtr to_caps(const types::Type& type) { return to_caps(types::Pattern::of(type)); }

std::string to_text(const GstCaps* caps) { return StringPtr(gst_caps_to_string(caps)).get(); }

bool are_equal(const GstCaps* a, const GstCaps* b) {
  return a == b || (a != nullptr && b != nullptr && gst_caps_is_equal(a, b));
}

CapsPtr without_packing(const GstCaps* caps) {
  CapsPtr bare(gst_caps_copy(caps));
  for (guint i = 0; i < gst_caps_get_size(bare.get()); ++i) {
    for (const char* field : kPackingFields)
      gst_structure_remove_field(gst_caps_get_structure(bare.get(), i), field);
  }
  return bare;
}

CapsPtr packing_of(const GstCaps* caps) {
  const GstStructure* fields = gst_caps_get_structure(caps, 0);
  CapsPtr packing(gst_caps_new_empty_simple(gst_structure_get_name(fields)));
  for (const char* field : kPackingFields) {
    if (const GValue* value = gst_structure_get_value(fields, field))
      gst_caps_set_value(packing.get(), field, value);
  }
  return packing;
}

void answer_caps_query(GstQuery* query, const CapsPtr& caps) {
  GstCaps* asked = nullptr;
  if (GST_QUERY_TYPE(query) == GST_QUERY_ACCEPT_CAPS) {
    gst_query_parse_accept_caps(query, &asked);
    gst_query_set_accept_caps_result(query, gst_caps_can_intersect(asked, caps.get()));
    return;
  }
  gst_query_parse_caps(query, &asked);
  const CapsPtr result =
      asked != nullptr
          ? CapsPtr(gst_caps_intersect_full(asked, caps.get(), GST_CAPS_INTERSECT_FIRST))
          : share(caps);
  gst_query_set_caps_result(query, result.get());
}

}  // namespace jit
