#pragma once

#include <string_view>

// Included before each file of the planner's mutated copy.
namespace etcdop::mutation {

// The one that is switched on: a name from CMakeLists.txt, or a file and line such as "gate.cpp:31".
inline std::string_view mutant;

}  // namespace etcdop::mutation

#define MUTANT_TEXT(line) #line
#define MUTANT_AT(line) __FILE_NAME__ ":" MUTANT_TEXT(line)
#define UNLESS_REMOVED(...) if (::etcdop::mutation::mutant != MUTANT_AT(__LINE__) && (__VA_ARGS__))
