// The `when` language: govaluate's operators, with every bare word a string. Tags have been replaced by now.
import { excerpt, ExpressionError } from "./errors.ts";
import { type Allowance, Budget, checkNesting, checkSourceLength } from "./limits.ts";
import { applyBinary, applyPrefix, BINARY_LEVELS, describe, type Operand, settles } from "./when/operators.ts";
import { type Token, tokenize } from "./when/tokens.ts";

/** Parsing yields functions, so that the whole text is checked before any of it is evaluated or skipped. */
type Term = () => Operand;

export function evaluateWhen(text: string, allowance?: Allowance): boolean {
  if (text === "") return true;
  checkSourceLength(text);
  const budget = new Budget(allowance);
  const result = parse(tokenize(text, budget), budget)();
  if (typeof result !== "boolean") throw new ExpressionError(`the result is ${describe(result)}, not true or false`);
  return result;
}

function parse(tokens: readonly Token[], budget: Budget): Term {
  let position = 0;

  const acceptAny = (symbols: readonly string[]): string | undefined => {
    const token = tokens[position];
    if (token === undefined || token.value !== undefined || !symbols.includes(token.text)) return undefined;
    position++;
    return token.text;
  };
  const expected = (what: string): ExpressionError => {
    const found = tokens[position];
    const advice = "quote a value that may be empty or hold more than letters and digits";
    return new ExpressionError(`expected ${what} but found ${found ? excerpt(found.text) : "the end"}; ${advice}`);
  };

  const operand = (depth: number): Term => {
    checkNesting(depth);
    const prefix = acceptAny(["!", "-", "~"]);
    if (prefix !== undefined) {
      const inner = operand(depth + 1);
      return () => applyPrefix(prefix, inner());
    }
    if (acceptAny(["("])) {
      const first = chain(0, depth + 1);
      const members = [first];
      while (acceptAny([","])) members.push(chain(0, depth + 1));
      if (!acceptAny([")"])) throw expected('an operator or ")"');
      return members.length === 1 ? first : () => members.map((member) => member());
    }
    const value = tokens[position]?.value;
    if (value === undefined) throw expected("a value");
    position++;
    return () => value;
  };

  const chain = (level: number, depth: number): Term => {
    const operators = BINARY_LEVELS[level];
    if (operators === undefined) return operand(depth);
    const first = chain(level + 1, depth);
    const rest: [string, Term][] = [];
    for (let operator; (operator = acceptAny(operators));) rest.push([operator, chain(level + 1, depth)]);
    if (rest.length === 0) return first;
    return () =>
      rest.reduce<Operand>((left, [operator, right]) => {
        if (settles(operator, left)) return operator === "?" ? null : left;
        return applyBinary(operator, left, right(), budget);
      }, first());
  };

  const condition = chain(0, 0);
  if (position < tokens.length) throw expected("an operator");
  return condition;
}
