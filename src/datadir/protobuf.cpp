#include "datadir/protobuf.h"

#include "datadir/page.h"

namespace etcdop::datadir {
namespace {

constexpr int kTypeBits = 3;
constexpr std::uint64_t kWithLength = 2;  // the only other type in these messages is the varint, 0

std::uint64_t take_varint(std::string_view& rest) {
  std::uint64_t number = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(rest.front());
    rest.remove_prefix(1);
    number |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  return number;
}

std::string varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

struct Field {
  std::uint64_t number = 0;
  std::string_view bytes;
};

std::vector<Field> find_fields(std::string_view rest, std::uint64_t wanted) {
  std::vector<Field> found;
  while (!rest.empty()) {
    const std::uint64_t tag = take_varint(rest);
    Field field{take_varint(rest)};
    if (tag % (1 << kTypeBits) == kWithLength) {
      field.bytes = rest.substr(0, field.number);
      rest = slice(rest, field.number);
    }
    if (tag >> kTypeBits == wanted) found.push_back(field);
  }
  return found;
}

Field find_field(std::string_view message, std::uint64_t wanted) {
  const std::vector<Field> found = find_fields(message, wanted);
  return found.empty() ? Field{} : found.back();
}

}  // namespace

std::uint64_t number_field(std::string_view message, int field) { return find_field(message, field).number; }

std::string_view bytes_field(std::string_view message, int field) { return find_field(message, field).bytes; }

std::vector<std::string_view> bytes_fields(std::string_view message, int field) {
  std::vector<std::string_view> values;
  for (const Field& one : find_fields(message, field)) values.push_back(one.bytes);
  return values;
}

std::string encode_field(int field, std::uint64_t number) { return varint(field << kTypeBits) + varint(number); }

std::string encode_field(int field, std::string_view bytes) {
  return varint((field << kTypeBits) | kWithLength) + varint(bytes.size()).append(bytes);
}

}  // namespace etcdop::datadir
