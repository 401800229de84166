export const number = (n: number) => n.toLocaleString("en");
export const count = (n: number, thing: string) => `${number(n)} ${thing}${n === 1 ? "" : "s"}`;
