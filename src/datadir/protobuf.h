#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Single fields of the protobuf messages in etcd's files. The launcher is static, and has no protobuf library.
//
// A field that is appended to a message overrides the one in it, and an appended submessage is merged into its own.
namespace etcdop::datadir {

// Zero or empty if the message lacks the field.
std::uint64_t number_field(std::string_view message, int field);
std::string_view bytes_field(std::string_view message, int field);
// Each value of a repeated field.
std::vector<std::string_view> bytes_fields(std::string_view message, int field);

std::string encode_field(int field, std::uint64_t number);
std::string encode_field(int field, std::string_view bytes);

}  // namespace etcdop::datadir
