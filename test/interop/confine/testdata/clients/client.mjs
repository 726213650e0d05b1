// With "c-ares" as the first argument, names are resolved by c-ares and not by the C library.
import { Resolver } from "node:dns/promises";
import { isIP } from "node:net";

const [resolver, ...hosts] = process.argv.slice(2);
const dns = new Resolver();
for (let host of hosts) {
  try {
    if (resolver === "c-ares" && !isIP(host) && !host.startsWith("[")) {
      host = await dns.resolve4(host).then(([ip]) => ip, async () => `[${(await dns.resolve6(host))[0]}]`);
    }
    console.log(await (await fetch(`http://${host}:8080/`)).text());
  } catch {
    console.log("failed");
  }
}
process.exit();
