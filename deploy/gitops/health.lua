-- Argo CD's health check for each of our kinds. flux.yaml says the same to Flux.
local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local function is(name, value)
  return conditions[name] ~= nil and conditions[name].status == value
end

local function verdict(health, condition)
  return {status = health, message = (conditions[condition] or {}).message}
end

local judges = {}

function judges.EtcdCluster()
  local by_state = {Creating = "Progressing", Reconciling = "Progressing", MemberDown = "Progressing",
                    Promoting = "Progressing", Paused = "Suspended", Hibernated = "Suspended"}
  if is("Available", "True") then
    by_state.Settled = "Healthy"
    by_state.Standby = is("Following", "True") and "Healthy" or "Progressing"
  end
  return {status = by_state[status.state] or "Degraded", message = status.message}
end

function judges.EtcdBackup()
  for _, name in ipairs({"Restorable", "Verified"}) do
    if is(name, "False") then
      return verdict("Degraded", name)
    end
  end
  if status.phase == "Suspended" then
    return verdict("Suspended")
  end
  if status.succeeded and not is("Streaming", "False") then
    return verdict("Healthy")
  end
  return verdict(status.phase == "Retrying" and "Degraded" or "Progressing", "Succeeded")
end

function judges.EtcdRestore()
  local by_phase = {Succeeded = "Healthy", AlreadyDone = "Healthy", Failed = "Degraded"}
  return verdict(by_phase[status.phase] or "Progressing", "Succeeded")
end

function judges.EtcdUser()
  local by_reason = {AsDeclared = "Healthy", Waiting = "Progressing", Reconciling = "Progressing",
                     NotChecked = "Progressing", Paused = "Suspended"}
  return verdict(by_reason[conditions.Ready.reason] or "Degraded", "Ready")
end

function judges.ExternalEtcd()
  if not is("Available", "True") then
    return verdict("Degraded", "Available")
  end
  return verdict(is("Degraded", "False") and "Healthy" or "Degraded", "Degraded")
end

if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
  return {status = "Progressing", message = "the operator has yet to see this spec"}
end
if is("Valid", "False") then
  return verdict("Degraded", "Valid")
end
return judges[obj.kind]()
