const outages = [];
const rejections = [];

process.on('unhandledRejection', (error) => rejections.push(String(error?.message ?? error)));

export function watchRedis(events) {
  events.on('redis', ({ role, up, reason }) => up || outages.push(`${role}: ${reason}`));
}

/** What has gone wrong in this process since it started. */
export const troubles = () => ({ outages, rejections });
