// libFuzzer makes the variations. FUZZ_CORPUS names its folder, and FUZZ_SECONDS says for how long.

#include <gtest/gtest.h>

#include <filesystem>

#include "base/file.h"
#include "base/json.h"
#include "base/process.h"
#include "unit/fuzz/mutator.h"
#include "unit/fuzz/vary.h"

// NOLINTBEGIN(readability-identifier-naming): these are libFuzzer's names
extern "C" int LLVMFuzzerRunDriver(int* count, char*** arguments, int (*test)(const std::uint8_t*, std::size_t));
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);
// NOLINTEND(readability-identifier-naming)

namespace etcdop::fuzz {
namespace {

// libFuzzer's callbacks take no context.
struct Target {
  std::function<void(const std::string&)> parse;
  bool is_json = false;
};
Target& target() {
  static Target only;
  return only;
}

int try_input(const std::uint8_t* data, std::size_t size) {
  target().parse({data, data + size});
  if (testing::Test::HasFailure()) std::abort();
  return 0;
}

void drive(const std::vector<std::string>& samples) {
  const std::filesystem::path corpus = environment_variable("FUZZ_CORPUS");
  std::filesystem::create_directories(corpus);
  for (int number = 0; const std::string& sample : samples)
    ASSERT_TRUE(replace_file(corpus / ("sample-" + std::to_string(++number)), sample));
  std::vector<std::string> words{"guided_fuzz",
                                 corpus,
                                 "-max_total_time=" + environment_variable("FUZZ_SECONDS"),
                                 "-artifact_prefix=" + corpus.native() + "-",
                                 "-timeout=30",
                                 "-print_final_stats=1"};
  std::vector<char*> pointers;
  pointers.reserve(words.size());
  for (std::string& word : words) pointers.push_back(word.data());
  auto count = static_cast<int>(pointers.size());
  char** arguments = pointers.data();
  LLVMFuzzerRunDriver(&count, &arguments, try_input);
}

}  // namespace

void vary_bytes(const std::vector<std::string>& samples, const std::function<void(const std::string&)>& parse,
                int /*cost*/) {
  target() = {parse};
  drive(samples);
}

void vary_json(const std::vector<std::string>& samples, const std::function<void(const Json&)>& parse, int /*cost*/) {
  const auto parse_text = [&](const std::string& text) {
    if (const auto json = parse_json(text)) parse(*json);
  };
  target() = {parse_text, true};
  drive(samples);
}

}  // namespace etcdop::fuzz

// Most changes of bytes would leave no JSON, so every other change is to its structure.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most, unsigned seed) {
  using namespace etcdop;
  if (!fuzz::target().is_json || seed % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  auto json = parse_json(std::string(data, data + size));
  if (json) fuzz::Mutator(seed).change(*json);
  const std::string text = json ? to_text(*json) : "";
  if (text.empty() || text.size() > most) return LLVMFuzzerMutate(data, size, most);
  std::ranges::copy(text, data);
  return text.size();
}
