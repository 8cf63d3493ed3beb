// Sets zod up for a process that uses each schema a few times. This must be imported before any schema is.
import { z } from "zod";

z.config({
  // Compiling a parser pays only after thousands of uses.
  jitless: true,
  // The default walks every schema in order to allow for data with cycles, which `conform` has refused by then.
  memoizer: { alloc: (_schema, _payload, empty) => empty, guard() {}, attach() {} },
});
