#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"

// Text for people. Results go to standard output; progress, notes and questions to standard error.
namespace etcdop::plugin {

bool output_is_terminal();

// Colour only reaches a terminal, and only without NO_COLOR.
enum class Tone { Plain = 0, Strong = 1, Faint = 2, Bad = 31, Good = 32, Warning = 33 };
std::string paint(Tone tone, const std::string& text);
// What a line about a success starts with.
inline std::string tick() { return paint(Tone::Good, "✓") + " "; }

using Rows = std::vector<std::vector<std::string>>;
// In aligned columns. The last one wraps on a terminal.
std::string table(const Rows& rows, std::size_t indent = 0);
// With a heading over each column. A column with nothing in it is left out.
std::string table_with_headings(const std::vector<std::string>& headings, Rows rows);
// A title and an indented table after an empty line, or nothing if there are no rows.
std::string section(const std::string& title, const Rows& rows);
std::string wrapped(const std::string& paragraph);

// "1.5 GiB", "3 members", "5m ago" or "in 89d".
std::string size_text(std::int64_t bytes);
std::string counted(std::int64_t count, const std::string& noun);
std::string relative_time(Time time, Time now);

// Any bytes, such as a key, as text that cannot drive a terminal. It is in quotes unless it is one plain word.
std::string literal(std::string_view bytes);

void note(const std::string& text);
// Succeeds if the user types `answer`. For "yes", "y" will do.
Result<> ask(const std::string& question, const std::string& answer = "yes");

// On a terminal, one line with a bar, which goes when this does. Elsewhere, a line whenever the text changes.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // With no `total` there is no bar.
  void show(const std::string& text, std::int64_t done = 0, std::int64_t total = 0);

 private:
  std::string text_;
  Time drawn_;
  std::size_t frame_ = 0;
};

}  // namespace etcdop::plugin
