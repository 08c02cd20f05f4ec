// An OpenCode plugin, which prints what `opencode run` keeps to itself as further lines among its events: each pause
// for a provider's Retry-After, which may last hours, and the steps and tool calls of its sub-agents.
import { writeSync } from "node:fs"

// The settings for npm in opencode.py have done their job once plugins load, and must not reach the agent's commands.
for (const [name, original] of Object.entries(JSON.parse(process.env.MERIDIAN_REPLACED ?? "{}"))) {
  if (!name.startsWith("npm_config_")) continue
  if (original === null) delete process.env[name]
  else process.env[name] = original
}

export const ReportEvents = async () => {
  // The first session to start is the run's own. Any later one is a sub-agent's.
  let sessionID
  const started = new Set()
  const printed = new Set()
  const print = (line) => writeSync(1, JSON.stringify({ ...line, sessionID }) + "\n")

  function onStatus({ sessionID: id, status }) {
    sessionID ??= id
    started.add(id)
    if (status.type === "retry") {
      print({ type: "retry", message: status.message, seconds: (status.next - Date.now()) / 1000 })
    }
  }

  function onPart(part) {
    if (part.sessionID === sessionID || !started.has(part.sessionID) || printed.has(part.id)) return
    const isStep = part.type === "step-finish"
    if (isStep || (part.type === "tool" && ["completed", "error"].includes(part.state.status))) {
      printed.add(part.id)
      print({ type: isStep ? "subagent_step" : "subagent_tool", part })
    }
  }

  return {
    event: async ({ event }) => {
      if (event.type === "session.status") onStatus(event.properties)
      if (event.type === "message.part.updated") onPart(event.properties.part)
    },
  }
}
