// An extension for pi, which has no permissions of its own. It holds the tools to the rules that pi.py gives it.
import { existsSync, realpathSync } from "node:fs"
import { homedir } from "node:os"
import { basename, dirname, join, resolve, sep } from "node:path"

const { says, onlyCommands, deniedCommands, folders } = JSON.parse(process.env.MERIDIAN_PI_RULES)

const startsWith = (command, words) => `${command.trim().replace(/\s+/g, " ")} `.startsWith(`${words} `)

// Quoted text that the shell takes as it is, and so may hold any character.
const PLAIN_QUOTES = /'[^']*'|"[^"$`\\]*"/g

function objectionToCommand(command) {
  const parts = command.split(/[;&|\n()`]/)
  if (deniedCommands.some((words) => parts.some((part) => startsWith(part, words)))) return "the profile forbids it"
  if (!onlyCommands) return undefined
  const isSimple = !/[;&|<>$`\\(){}\n"']/.test(command.replace(PLAIN_QUOTES, "x"))
  const writesFile = command.replace(/["']/g, "").includes("--output")
  if (isSimple && !writesFile && onlyCommands.some((words) => startsWith(command, words))) return undefined
  return `only one of these may run, with no pipe or redirection: ${onlyCommands.join(", ")}`
}

// The path with its links followed, as far as it exists.
const real = (path) => (existsSync(path) ? realpathSync(path) : join(real(dirname(path)), basename(path)))

function objectionToPath(given) {
  // pi drops a leading @, and expands ~.
  const path = real(resolve(given.replace(/^@/, "").replace(/^~(?=\/|$)/, homedir())))
  if (!folders || folders.some((folder) => path.startsWith(real(folder) + sep))) return undefined
  return `only files under ${folders.join(", ")} may be changed`
}

export default function guard(pi) {
  pi.on("tool_call", ({ toolName, input }) => {
    let objection
    if (toolName === "bash" || toolName === "powershell") objection = objectionToCommand(String(input.command))
    if (toolName === "edit" || toolName === "write") objection = objectionToPath(String(input.path))
    return objection ? { block: true, reason: `${says}: ${objection}` } : undefined
  })
}
