// Zod compiles a parser for each schema that it uses, which pays only after thousands of uses. A local run has few.
// This must be imported before any schema is.
import { z } from "zod";

z.config({ jitless: true });
