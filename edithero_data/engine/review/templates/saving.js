// Sends actions to the server one at a time, in the order in which they were asked for.

export async function ask(address, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address, body && post).catch(() => {
    throw new Error("The review server does not answer. Run edithero review again, and open the address that it prints.");
  });
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

export class Queue {
  pending = 0;
  #last = Promise.resolve();
  #failures = 0;

  // `changed()` is called whenever `pending` changes, and `failed(error, skipped)` when a job throws.
  constructor(changed, failed) {
    Object.assign(this, { changed, failed });
  }

  // Resolves to whether the job was done. Jobs that wait behind a failed one were meant to follow it, so they are not.
  add(job) {
    const failures = this.#failures;
    this.pending += 1;
    this.changed();
    return (this.#last = this.#last.then(async () => {
      try {
        if (failures !== this.#failures) return false;
        await job();
        return true;
      } catch (error) {
        this.#failures += 1;
        this.failed(error, this.pending - 1);
        return false;
      } finally {
        this.pending -= 1;
        this.changed();
      }
    }));
  }
}
