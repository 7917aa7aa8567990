#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"

// Commands as plain data, from which come the parser, the help, the manual page and the completions.
namespace etcdop::plugin {

using Words = std::vector<std::string>;

// What a shell should offer for a word.
enum class Offer { Nothing, Files, Formats, Shells, Contexts, Namespaces, Clusters, Members, Backups };

struct Flag {
  std::string name;
  std::string placeholder;  // empty for a switch
  std::string help;
  Offer offer = Offer::Nothing;
  char letter = 0;
};

struct Operand {
  std::string placeholder;
  Offer offer = Offer::Nothing;
  bool required = false;
};

struct Arguments;
class Session;

struct Command {
  std::string name;  // one word or two
  std::string summary;
  std::string description;
  std::vector<Operand> operands;
  std::string passes_on;  // the placeholder for what follows "--", if that goes to another program
  std::vector<Flag> flags;
  Words examples;
  // One of the two.
  Result<> (*run)(const Session&) = nullptr;
  Result<> (*run_offline)(const Arguments&) = nullptr;
};

const std::vector<Command>& commands();
// Those of kubectl's own flags that say where the API server is, and who asks. Every command takes them.
const std::vector<Flag>& kubectl_flags();

// A command line, read as kubectl reads its own.
struct Arguments {
  const Command* command = nullptr;
  Words operands;  // or, without a command, the words that name none
  Words passed_on;
  std::map<std::string, Words> flags;
  const Flag* unfinished = nullptr;  // the line ends where this flag's value is due

  [[nodiscard]] bool has(const std::string& flag) const { return flags.contains(flag); }
  // The last value given, or empty.
  [[nodiscard]] std::string value(const std::string& flag) const;
  [[nodiscard]] Words values(const std::string& flag) const;
  // Zero if it is not given.
  [[nodiscard]] Result<Duration> duration(const std::string& flag) const;
  [[nodiscard]] bool wants_json() const { return value("output") == "json"; }
  // The first operand, unless it was left out.
  [[nodiscard]] std::string cluster() const;
};

// Accepts a line that is not finished, as completion needs. `check_complete` says what it lacks.
Result<Arguments> read_arguments(const Words& words);
Result<> check_complete(const Arguments& arguments);

std::string version_line();
// For one command, or for all if it is null.
std::string help_for(const Command* command);
// In roff, for section 1.
std::string manual_page();

}  // namespace etcdop::plugin
