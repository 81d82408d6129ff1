// What someone without the cookie sees.

import { fill, h } from "./dom.js";
import { route } from "./router.js";
import { signIn } from "./session.js";
import { field } from "./ui/controls.js";

/** People paste the whole link as often as the token alone. */
export const tokenIn = (text) => text.split("#token=").pop().trim();

export function signInForm() {
  const input = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const problem = h("p.problem", { role: "alert" });

  async function onsubmit(event) {
    event.preventDefault();
    try {
      await signIn(tokenIn(input.value));
      if (route().path === "/sign-in") history.replaceState(null, "", "#/search");
      location.reload();
    } catch (error) {
      fill(problem, error.message);
      input.select();
    }
  }

  requestAnimationFrame(() => input.focus());
  return h(
    "form.card.sign-in",
    { onsubmit },
    h("img", { src: "static/icon.svg", alt: "", width: 44, height: 44 }),
    h("h1", "Sign in to Lookalike"),
    field("Token", input),
    problem,
    h("button.button.primary", "Sign in"),
    h(
      "p.hint",
      ["Open the link that ", h("code", "lookalike serve"), " prints, or paste its token here. "],
      ["It is kept in the file ", h("code", "admin-token"), " in the data folder, unless "],
      [
        h("code", "LOOKALIKE_ADMIN_TOKEN"),
        " is set. A key from ",
        h("code", "lookalike keys"),
        " works too.",
      ],
    ),
  );
}
