// Keeps the answer to a question fresh, for a view that is drawn more often than it should ask.
import { setText } from "./dom.js";

const retryMS = 3000;

/**
 * Gives a function to call at each drawing. It asks again if the question is new or the answer is old.
 * @template Question, Answer
 * @param {object} report
 * @param {(question: Question) => Promise<Answer>} report.ask
 * @param {(answer: Answer) => void} report.show
 * @param {HTMLElement} report.refusal Says why there is no answer. Its parent is marked busy while a new question is open.
 * @param {number} report.freshMS
 * @returns {(question: Question) => Promise<void>}
 */
export function keepFresh({ ask, show, refusal, freshMS }) {
  const view = /** @type {HTMLElement} */ (refusal.parentElement);
  let latest = { key: "", staleAt: 0 };
  return async (question) => {
    const key = JSON.stringify([question]);
    if (key === latest.key && performance.now() < latest.staleAt) return;
    if (key !== latest.key) view.ariaBusy = "true";
    const call = (latest = { key, staleAt: Infinity });
    const outcome = await ask(question).then((answer) => ({ answer }), (/** @type {Error} */ error) => error);
    if (call !== latest) return;
    const failed = outcome instanceof Error;
    call.staleAt = performance.now() + (failed ? retryMS : freshMS);
    setText(refusal, failed ? outcome.message : "");
    if (failed) return;
    view.ariaBusy = null;
    show(outcome.answer);
  };
}
