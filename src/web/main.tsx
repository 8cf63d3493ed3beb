import { createRoot } from "react-dom/client";
import { App } from "./app.tsx";
import { adoptTokenFromAddress } from "./data/token.ts";

adoptTokenFromAddress();
// Pasting a new address into the same tab changes only its fragment.
addEventListener("hashchange", adoptTokenFromAddress);

const container = document.querySelector("#app");
if (container) createRoot(container).render(<App />);
