#include "protocol/answer.h"

#include "base/codec.h"
#include "pki/encoding.h"

namespace etcdop::protocol {
namespace {

constexpr std::array<std::string_view, 5> kChangeKinds{"put", "delete", "added", "changed", "removed"};

// A list, since an empty value differs from none.
auto& optional_bytes(auto& io, const char* key, std::optional<std::string>& bytes) {
  using Texts = std::vector<std::string>;
  return io(
      key, bytes, [](const auto& known) { return known ? Texts{pki::base64_encode(*known)} : Texts(); },
      [](const Texts& texts) {
        return texts.empty() ? std::nullopt : std::optional(pki::base64_decode(texts.front()).value_or(""));
      });
}

}  // namespace

std::string_view name_of(KeyChange::Kind kind) { return kChangeKinds.at(std::to_underlying(kind)); }

void fields(auto& io, KeyChange& change) {
  named_field(io, "kind", change.kind, kChangeKinds, KeyChange::Kind::Changed);
  io("key", change.key, pki::base64_encode,
     [](const std::string& text) { return pki::base64_decode(text).value_or(""); });
  io("revision", change.revision)("time", change.time)("lease", change.lease);
  optional_bytes(io, "value", change.value);
  optional_bytes(io, "earlierValue", change.earlier_value);
}

void fields(auto& io, AnswerSummary& summary) {
  io("covered", summary.covered)("warnings", summary.warnings);
  io("fromRevision", summary.from_revision)("toRevision", summary.to_revision);
}

std::string encode(const KeyChange& change) { return to_text(pack(change)); }
std::string encode(const AnswerSummary& summary) { return to_text({{"summary", pack(summary)}}); }

Result<std::variant<KeyChange, AnswerSummary>> decode_answer_line(std::string_view line) {
  const Json json = TRY(parse_json(line));
  if (json.contains("summary")) return unpacked<AnswerSummary>(json["summary"]);
  return unpacked<KeyChange>(json);
}

}  // namespace etcdop::protocol
