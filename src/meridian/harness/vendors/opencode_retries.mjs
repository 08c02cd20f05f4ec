// An OpenCode plugin. `opencode run` sleeps in silence for as long as a provider's Retry-After asks, even for hours.
// This prints each such pause as one more line among its events.
import { writeSync } from "node:fs"

// The settings for npm in opencode.py have done their job once plugins load, and must not reach the agent's commands.
for (const [name, original] of Object.entries(JSON.parse(process.env.MERIDIAN_REPLACED ?? "{}"))) {
  if (!name.startsWith("npm_config_")) continue
  if (original === null) delete process.env[name]
  else process.env[name] = original
}

export const ReportRetries = async () => {
  // The first session to start is the run's own. Any later one is a subagent's.
  let sessionID
  return {
    event: async ({ event }) => {
      if (event.type !== "session.status") return
      sessionID ??= event.properties.sessionID
      const { type, message, next } = event.properties.status
      if (type === "retry") {
        writeSync(1, JSON.stringify({ type, sessionID, message, seconds: (next - Date.now()) / 1000 }) + "\n")
      }
    },
  }
}
