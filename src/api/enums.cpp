#include "api/enums.h"

#define MAGIC_ENUM_RANGE_MIN 0
#define MAGIC_ENUM_RANGE_MAX 255
#include <magic_enum/magic_enum.hpp>

#include "base/text.h"

namespace etcdop::api {

static_assert(magic_enum::enum_count<Reason>() < MAGIC_ENUM_RANGE_MAX, "magic_enum would not see further reasons");

template <typename Enum>
std::string name_of(Enum value) {
  const std::string_view name = magic_enum::enum_name(value);
  return std::same_as<Enum, Role> ? lower_case(name) : std::string(name);
}

template <typename Enum>
std::optional<Enum> enum_named(std::string_view name) {
  return magic_enum::enum_cast<Enum>(name);
}

template std::string name_of(ConditionType);
template std::string name_of(Reason);
template std::string name_of(ClusterPhase);
template std::string name_of(Phase);
template std::string name_of(Role);
template std::optional<ConditionType> enum_named(std::string_view);
template std::optional<Reason> enum_named(std::string_view);
template std::optional<Phase> enum_named(std::string_view);

}  // namespace etcdop::api
