// Starts `nncheck server` in the selected Python, and again whenever the selection changes.
const { execFile } = require("node:child_process");
const { promisify } = require("node:util");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

// With -P, no file of the workspace can stand in for a module that the server imports.
const NNCHECK = ["-P", "-m", "nncheck"];
const documentSelector = [
  { scheme: "file", language: "python" },
  { scheme: "untitled", language: "python" },
  { scheme: "vscode-notebook-cell" }, // on saving, the first cell is asked for fixes, even Markdown
];

let client;
let turns = Promise.resolve();

async function interpreter(environments, folder) {
  const chosen = vscode.workspace.getConfiguration("nncheck").get("interpreter");
  if (chosen || !environments) return chosen || "python";
  const active = environments.getActiveEnvironmentPath(folder);
  const resolved = await environments.resolveEnvironment(active);
  return resolved?.executable.uri?.fsPath ?? active.path;
}

async function start(environments, outputChannel) {
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri;
  const command = await interpreter(environments, folder);
  const options = { cwd: folder?.fsPath };
  try {
    await promisify(execFile)(command, [...NNCHECK, "server", "--help"], options);
  } catch (error) {
    outputChannel.appendLine(error.message);
    vscode.window.showWarningMessage(
      `nncheck does not start in ${command}. Install it there, with Python 3.11 or later, or select another interpreter.`,
    );
    return;
  }
  const server = { command, args: [...NNCHECK, "server"], options };
  client = new LanguageClient("nncheck", server, { documentSelector, outputChannel });
  await client.start();
}

async function stop() {
  const running = client;
  client = undefined;
  if (running?.isRunning()) await running.dispose();
}

async function activate(context) {
  const output = vscode.window.createOutputChannel("nncheck");
  const python = await vscode.extensions.getExtension("ms-python.python")?.activate();
  const environments = python?.environments;
  const note = (error) => output.appendLine(String(error));
  const restart = () =>
    (turns = turns.then(stop).catch(note).then(() => start(environments, output)).catch(note));
  context.subscriptions.push(
    output,
    vscode.commands.registerCommand("nncheck.restart", restart),
    vscode.workspace.onDidChangeConfiguration((e) => e.affectsConfiguration("nncheck") && restart()),
  );
  environments?.onDidChangeActiveEnvironmentPath(restart, undefined, context.subscriptions);
  await restart();
}

module.exports = { activate, deactivate: () => turns.then(stop) };
