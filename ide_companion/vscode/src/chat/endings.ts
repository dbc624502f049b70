/** Why a turn did not finish. The agent says it in one form, in a failed prompt's error and in a replay. */

import * as acp from "@agentclientprotocol/sdk";
import { z } from "zod";
import { messageOf } from "../shared/errors";

export const ENDING = "acp-server/ending";

const Ending = z.object({ outcome: z.string(), message: z.string(), needsSignIn: z.boolean().optional() });
const Holder = z.object({ [ENDING]: Ending });
export type Ending = z.infer<typeof Ending>;

/** From an update's `_meta` or an error's `data`. */
export function endingIn(holder: unknown): Ending | undefined {
  return Holder.safeParse(holder).data?.[ENDING];
}

export function endingOf(error: unknown): Ending {
  const told = error instanceof acp.RequestError ? endingIn(error.data) : undefined;
  return told ?? { outcome: "failed", message: messageOf(error) };
}
