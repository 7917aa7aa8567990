#include <fcntl.h>
#include <unistd.h>

#include <bit>
#include <format>

#include "datadir/database.h"
#include "datadir/protobuf.h"

namespace etcdop::datadir {
namespace {

namespace fs = std::filesystem;

// Field numbers, from etcd's record.proto, snap.proto and raft.proto.
constexpr int kRecordType = 1, kRecordCrc = 2, kRecordData = 3;
constexpr int kMarkIndex = 1, kMarkTerm = 2;
constexpr int kStateCommit = 3;
constexpr int kFileCrc = 1, kFileData = 2;
constexpr int kSnapshotMetadata = 2, kMetadataIndex = 2;
// Types of record.
constexpr std::uint64_t kState = 3, kSnapshotMark = 5;

constexpr std::size_t kFrameAlignment = 8;
constexpr int kPaddingShift = 56;

std::uint32_t crc32c(std::uint32_t before, std::string_view bytes) {
  std::uint32_t crc = ~before;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc % 2 * 0x82F63B78U);
  }
  return ~crc;
}

// The end of the write-ahead log. Each record follows its length, and has a checksum of the data of all up to it.
struct LogEnd {
  std::size_t offset = 0;
  std::uint32_t crc = 0;
  std::string state;
  std::string mark;  // of the last snapshot

  Result<> append(const FileDescriptor& log, std::uint64_t type, const std::string& data) {
    crc = crc32c(crc, data);
    std::string record =
        encode_field(kRecordType, type) + encode_field(kRecordCrc, crc) + encode_field(kRecordData, data);
    const std::uint64_t padding = (kFrameAlignment - (record.size() % kFrameAlignment)) % kFrameAlignment;
    const std::uint64_t length = record.size() | (padding == 0 ? 0 : (0x80 | padding) << kPaddingShift);
    record.resize(record.size() + padding);
    return log.write_at(std::exchange(offset, offset + sizeof length + record.size()), bytes_of(length) + record);
  }
};

// The file is made in its full size, with zeros after the last record.
Result<LogEnd> find_end(const FileDescriptor& log) {
  for (LogEnd end;;) {
    const auto frame = TRY(log.read_at(end.offset, sizeof(std::uint64_t)));
    const auto length = number_at<std::uint64_t>(frame, 0);
    if (length == 0) return end;
    const auto record = TRY(log.read_at(end.offset + sizeof length, static_cast<std::uint32_t>(length)));
    end.offset += sizeof length + record.size() + ((length >> kPaddingShift) % kFrameAlignment);
    end.crc = number_field(record, kRecordCrc);
    if (number_field(record, kRecordType) == kState) end.state = bytes_field(record, kRecordData);
    if (number_field(record, kRecordType) == kSnapshotMark) end.mark = bytes_field(record, kRecordData);
  }
}

Result<> copy_snapshot_file(const fs::path& folder, const std::string& mark, std::uint64_t index) {
  const auto file_at = [&](std::uint64_t at) {
    return folder / std::format("{:016x}-{:016x}.snap", number_field(mark, kMarkTerm), at);
  };
  const auto file = TRY(read_file(file_at(number_field(mark, kMarkIndex))));
  const std::string data =
      std::string(bytes_field(file, kFileData)) + encode_field(kSnapshotMetadata, encode_field(kMetadataIndex, index));
  return replace_file(file_at(index), encode_field(kFileCrc, crc32c(0, data)) + encode_field(kFileData, data));
}

Result<> set_consistent_index(const fs::path& data_directory, std::uint64_t index) {
  auto database = TRY(Database::open(data_directory));
  auto bucket = TRY(database.read("meta"));
  bucket["consistent_index"] = bytes_of(std::byteswap(index));
  return database.replace("meta", bucket);
}

}  // namespace

Result<> raise_raft_index(const fs::path& data_directory, std::uint64_t index) {
  const fs::path path = data_directory / "member/wal/0000000000000000-0000000000000000.wal";
  const FileDescriptor log(open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!log) return fail(system_error(path.native()));
  auto end = TRY(find_end(log));
  if (index <= number_field(end.mark, kMarkIndex)) return {};
  RETURN_IF_ERROR(copy_snapshot_file(data_directory / "member/snap", end.mark, index));
  RETURN_IF_ERROR(end.append(log, kSnapshotMark, end.mark + encode_field(kMarkIndex, index)));
  RETURN_IF_ERROR(end.append(log, kState, end.state + encode_field(kStateCommit, index)));
  if (fdatasync(log.get()) != 0) return fail(system_error(path.native()));
  return set_consistent_index(data_directory, index);
}

}  // namespace etcdop::datadir
