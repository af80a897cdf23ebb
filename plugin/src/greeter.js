// Says whether capsvc has accepted a project's plugin, and if not, what is wrong.
import { isRefusal, SILENCE } from "./call.js";
import { active, activeAlone, notActive } from "./wording.js";

/** @import { Notice } from "./banner.js" */
/** @import { Reply } from "./call.js" */
/** @import { Notices } from "./notices.js" */
/** @import { Settings } from "./options.js" */
/** @import { Service } from "./service.js" */

const TOPIC = "greeting";

export class Greeter {
  #accepted = false;
  /** What was last said to be wrong. @type {Notice | undefined} */
  #trouble;
  #settings;
  #notices;

  /**
   * Says at once what the options alone decide.
   * @param {Settings} settings
   * @param {Notices} notices
   */
  constructor(settings, notices) {
    this.#settings = settings;
    this.#notices = notices;
    const { url, problem, warning } = settings;
    notices.banner.remove(TOPIC);
    if (problem) this.#complain({ level: "error", message: `not active: ${problem}` });
    else if (!url) notices.log({ level: "info", message: activeAlone(settings) });
    if (warning) notices.say(warning, "warn", warning, Infinity);
  }

  /** Takes capsvc's reply to a poll. An outage after acceptance is left to the work that meets it. @param {Reply<{user?: string}>} reply */
  notePoll({ answer, failure }) {
    const settings = this.#settings;
    if (settings.problem) return;
    if (failure) {
      if (this.#accepted && !isRefusal(failure)) return;
      this.#accepted = false;
      this.#complain({ level: isRefusal(failure) ? "error" : "warn", message: notActive(settings, failure) });
    } else if (!this.#accepted) {
      const message = active(settings.url, answer.user || settings.user);
      if (this.#trouble) this.#notices.say(TOPIC, "info", message, 0);
      else this.#notices.log({ level: "info", message });
      this.#accepted = true;
      this.#trouble = undefined;
    }
  }

  /**
   * Shows the trouble again as a person's prompt goes on uncounted, since start-up may have gone unseen.
   * @param {Service} service
   */
  remind({ url, polled }) {
    if (this.#trouble) this.#notices.show(TOPIC, this.#trouble);
    else if (url && !polled) this.notePoll({ failure: SILENCE });
  }

  /** @param {Notice} trouble */
  #complain(trouble) {
    if (trouble.message !== this.#trouble?.message) this.#notices.say(TOPIC, trouble.level, trouble.message, 0);
    this.#trouble = trouble;
  }
}
