#include "plugin/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <format>
#include <iostream>

#include "base/text.h"
#include "kube/config.h"

namespace etcdop::plugin {
namespace {

constexpr std::size_t kGap = 2;
constexpr std::size_t kNarrowestColumn = 30;
constexpr std::size_t kWidestParagraph = 100;
constexpr std::size_t kBarWidth = 24;
constexpr char kClearLine[] = "\r\x1b[K";

bool is_terminal(int stream) { return isatty(stream) == 1 && environment_variable("TERM") != "dumb"; }

std::size_t columns_of(int stream) {
  winsize size{};
  return ioctl(stream, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : SIZE_MAX;
}

// Counts neither colours nor the later bytes of a UTF-8 character.
std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  bool in_colour = false;
  for (const char byte : text) {
    in_colour |= byte == '\x1b';
    if (!in_colour && (byte & 0xc0) != 0x80) ++width;
    in_colour &= byte != 'm';
  }
  return width;
}

std::string wrap(const std::string& text, std::size_t indent, std::size_t right_edge) {
  if (right_edge < indent + kNarrowestColumn || indent + width_of(text) <= right_edge) return text;
  std::string lines;
  std::size_t column = indent;
  for (const std::string& word : split(text, ' ')) {
    if (column > indent) {
      const bool fits = column + 1 + width_of(word) <= right_edge;
      lines += fits ? " " : "\n" + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    lines += word;
    column += width_of(word);
  }
  return lines;
}

std::string bar(std::int64_t done, std::int64_t total) {
  const std::int64_t percent = std::clamp<std::int64_t>(done * 100 / total, 0, 100);
  std::string text;
  for (std::size_t cell = 0; cell < kBarWidth; ++cell) text += cell < percent * kBarWidth / 100 ? "█" : "░";
  return text + " " + std::to_string(percent) + "%";
}

}  // namespace

bool output_is_terminal() { return is_terminal(STDOUT_FILENO); }

std::string paint(Tone tone, const std::string& text) {
  static const bool coloured = output_is_terminal() && environment_variable("NO_COLOR").empty();
  if (!coloured || tone == Tone::Plain || text.empty()) return text;
  return "\x1b[" + std::to_string(std::to_underlying(tone)) + "m" + text + "\x1b[0m";
}

std::string table(const Rows& rows, std::size_t indent) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line(indent, ' ');
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      line += row[i] + std::string(widths[i] - width_of(row[i]) + kGap, ' ');
    line += wrap(row.back(), width_of(line), columns_of(STDOUT_FILENO));
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string table_with_headings(const std::vector<std::string>& headings, Rows rows) {
  Rows shown(rows.size() + 1);
  for (std::size_t column = 0; column < headings.size(); ++column) {
    if (std::ranges::all_of(rows, [&](const auto& row) { return row[column].empty(); })) continue;
    shown[0].push_back(paint(Tone::Faint, headings[column]));
    for (std::size_t row = 0; row < rows.size(); ++row)
      shown[row + 1].push_back(rows[row][column].empty() ? "-" : std::move(rows[row][column]));
  }
  return rows.empty() ? "" : table(shown);
}

std::string section(const std::string& title, const Rows& rows) {
  return rows.empty() ? "" : "\n" + paint(Tone::Strong, title) + "\n" + table(rows, 2);
}

std::string wrapped(const std::string& paragraph) {
  return wrap(paragraph, 0, std::min(columns_of(STDOUT_FILENO), kWidestParagraph)) + "\n";
}

std::string size_text(std::int64_t bytes) {
  if (bytes < 1024) return std::to_string(bytes) + " B";
  constexpr std::array kUnits{" KiB", " MiB", " GiB", " TiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024L * 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  const std::int64_t tenths = (bytes * 10 + 512) / 1024;
  const bool whole = tenths >= 100 || tenths % 10 == 0;
  return (whole ? std::to_string((tenths + 5) / 10) : std::to_string(tenths / 10) + "." + std::to_string(tenths % 10)) +
         kUnits.at(unit);
}

std::string counted(std::int64_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

std::string relative_time(Time time, Time now) {
  const Duration span = std::chrono::abs(time - now);
  const std::string text = span < 2min  ? std::to_string(span / 1s) + "s"
                           : span < 2h  ? std::to_string(span / 1min) + "m"
                           : span < 48h ? std::to_string(span / 1h) + "h"
                                        : std::to_string(span / 24h) + "d";
  return time > now ? "in " + text : text + " ago";
}

std::string literal(std::string_view bytes) {
  const std::string escaped = std::format("{:?}", bytes);
  return escaped.size() == bytes.size() + 2 && !bytes.empty() && !bytes.contains(' ') ? std::string(bytes) : escaped;
}

void note(const std::string& text) { std::cerr << text << "\n"; }

Result<> ask(const std::string& question, const std::string& answer) {
  std::cerr << question << (answer == "yes" ? " [y/N] " : " Type \"" + answer + "\" to go on: ");
  std::string line;
  const bool answered = static_cast<bool>(std::getline(std::cin, line));
  if (!answered || isatty(STDIN_FILENO) == 0) std::cerr << "\n";
  if (!answered) return fail(Code::Invalid, "nobody answered, so nothing was changed; --yes skips the question");
  const std::string typed = lower_case(trim(line));
  if (typed == answer || (answer == "yes" && typed == "y")) return {};
  return fail(Code::Invalid, "cancelled; nothing was changed");
}

Progress::~Progress() {
  if (frame_ > 0) std::cerr << kClearLine;
}

void Progress::show(const std::string& text, std::int64_t done, std::int64_t total) {
  const bool is_news = std::exchange(text_, text) != text;
  if (!is_terminal(STDERR_FILENO)) {
    if (is_news) note(text);
    return;
  }
  if (!is_news && wall_time() - drawn_ < 80ms) return;
  drawn_ = wall_time();
  constexpr std::array kSpinner{"⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"};
  const std::string start = kSpinner.at(frame_++ % kSpinner.size()) + (total > 0 ? " " + bar(done, total) : "") + " ";
  // A line that wraps could not be drawn over.
  const std::size_t room = std::max(columns_of(STDERR_FILENO), kNarrowestColumn + kBarWidth) - width_of(start) - 1;
  std::cerr << kClearLine + start + text.substr(0, room);
}

}  // namespace etcdop::plugin
