#pragma once

#include <cstdint>
#include <string>

#include "base/json.h"
#include "base/text.h"
#include "base/time.h"

// Structs to JSON and back, from one list of their fields:
//
//   void fields(auto& io, Member& member) { io("name", member.name)("id", member.id); }
//
// A field that is empty, zero or false is left out, unless it is in a std::optional. One that is missing or of the
// wrong type reads as that. An unsigned 64-bit number is an ID, and is written in hexadecimal.
namespace etcdop {

template <typename T>
Json pack(const T& value);
template <typename T>
void unpack(const Json& json, T& value);

template <typename T>
T unpacked(const Json& json) {
  T value{};
  unpack(json, value);
  return value;
}

struct Packer {
  static constexpr bool kUnpacks = false;
  Json json = Json::object();

  template <typename T>
  Packer& operator()(const char* key, const T& value) {
    Json packed = pack(value);
    bool blank = packed.empty() || packed == "" || packed == false || packed == 0;  // NOLINT(*-empty): "" has size 1
    if constexpr (requires { value.has_value(); }) blank = !value;
    if (!blank) json[key] = std::move(packed);
    return *this;
  }
  // For a field that is stored as another type.
  Packer& operator()(const char* key, const auto& value, auto write, auto /*read*/) {
    return (*this)(key, write(value));
  }
  // For fields that are stored in an object of their own.
  Packer& within(const char* key, auto list) {
    Packer inner;
    list(inner);
    return (*this)(key, inner.json);
  }
};

struct Unpacker {
  static constexpr bool kUnpacks = true;
  const Json& json;

  Unpacker& operator()(const char* key, auto& value) {
    unpack(at(json, {key}), value);
    return *this;
  }
  Unpacker& operator()(const char* key, auto& value, auto write, auto read) {
    value = read(unpacked<decltype(write(value))>(at(json, {key})));
    return *this;
  }
  Unpacker& within(const char* key, auto list) {
    Unpacker inner{at(json, {key})};
    list(inner);
    return *this;
  }
};

// An enum that is stored under `names`, in their order. Any other name reads as `otherwise`.
template <typename Enum>
auto& named_field(auto& io, const char* key, Enum& value, const auto& names, Enum otherwise) {
  return io(
      key, value, [&](Enum known) { return std::string(names.at(std::to_underlying(known))); },
      [&](const std::string& name) {
        const auto found = std::ranges::find(names, name);
        return found == names.end() ? otherwise : static_cast<Enum>(found - names.begin());
      });
}

template <typename T>
Json pack(const T& value) {
  if constexpr (std::same_as<T, std::uint64_t>) {
    return value == 0 ? "" : to_hex(value);
  } else if constexpr (std::same_as<T, Time>) {
    return value == Time{} ? "" : format_exact_time(value);
  } else if constexpr (std::same_as<T, Duration>) {
    return value.count();
  } else if constexpr (requires { text_form(value); }) {
    return text_form(value);
  } else if constexpr (std::is_scalar_v<T> || std::same_as<T, std::string> || std::same_as<T, Json>) {
    return value;
  } else if constexpr (requires { value.has_value(); }) {
    return value ? pack(*value) : Json();
  } else if constexpr (requires { typename T::mapped_type; }) {
    Json map = Json::object();
    for (const auto& [key, element] : value) map[key] = pack(element);
    return map;
  } else if constexpr (std::ranges::range<T>) {
    Json list = Json::array();
    for (const auto& element : value) list.push_back(pack(element));
    return list;
  } else {
    Packer packer;
    fields(packer, const_cast<T&>(value));  // a Packer only reads them
    return std::move(packer.json);
  }
}

template <typename T>
void unpack(const Json& json, T& value) {
  if constexpr (std::same_as<T, std::uint64_t>) {
    value = parse_hex(string_at(json, {})).value_or(0);
  } else if constexpr (std::same_as<T, Time>) {
    value = parse_time(string_at(json, {})).value_or(Time{});
  } else if constexpr (requires { read_text_form("", value); }) {
    read_text_form(string_at(json, {}), value);
  } else if constexpr (std::same_as<T, bool>) {
    value = bool_at(json, {});
  } else if constexpr (std::is_scalar_v<T> || std::same_as<T, Duration>) {
    value = static_cast<T>(integer_at(json, {}));
  } else if constexpr (std::same_as<T, std::string>) {
    value = string_at(json, {});
  } else if constexpr (std::same_as<T, Json>) {
    value = json;
  } else if constexpr (requires { value.has_value(); }) {
    if (!json.is_null() && json != "") unpack(json, value.emplace(typename T::value_type{}));  // NOLINT(*-empty)
  } else if constexpr (requires { typename T::mapped_type; }) {
    for (const auto& [key, element] : json.items()) unpack(element, value[key]);
  } else if constexpr (std::ranges::range<T>) {
    for (const Json& element : json) unpack(element, value.emplace_back());
  } else {
    Unpacker unpacker{json};
    fields(unpacker, value);
  }
}

}  // namespace etcdop
