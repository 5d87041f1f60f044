// A plain Lambda: it imports nothing of Taskmill. What it returns is the task's result, and what
// it throws fails the attempt. It may see an attempt twice, so it must be safe to repeat.

// An error of this name fails the task at once. Any other is retried.
class PermanentError extends Error {
  name = "PermanentError";
}

export async function handler({ input }) {
  const words = input.title.normalize("NFKD").replace(/\p{M}/gu, "").match(/[\p{L}\p{N}]+/gu);
  if (!words) {
    throw new PermanentError("The title has no letters or digits.");
  }
  return { slug: words.join("-").toLowerCase() };
}
