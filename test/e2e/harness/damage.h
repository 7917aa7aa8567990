#pragma once

#include <filesystem>
#include <string>

namespace etcdop::e2e {

// Alters each copy of `text` in the file, in place, as a failing disk would. Returns whether there was one.
bool rot(const std::filesystem::path& file, const std::string& text);

}  // namespace etcdop::e2e
