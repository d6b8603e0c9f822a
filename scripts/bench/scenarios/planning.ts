import { decantImport } from '../contenders/decant';
import { item, skewed } from '../data/samples';
import { planningSeconds } from '../measure/history';
import type { Contender } from '../measure/race';
import { importTask, type Scenario, SMALL, spell, timeTarget } from './scenario';

export const skew: Scenario = async ({ work, scaled }) => {
  const evenKeys = await importTask(item(scaled(SMALL)), work, { connections: 4 });
  const skewedKeys = await importTask(skewed(scaled(SMALL)), work, { connections: 4 });
  const onEven = decantImport('Decant, even keys', evenKeys);
  const onSkewed = decantImport('Decant, skewed keys', skewedKeys);
  return {
    title: `${spell(scaled(SMALL))} rows to text at \`-m 4\``,
    contenders: [onEven, onSkewed],
    targets: [timeTarget('Skewed keys within 15% of even keys', onSkewed, 1.15, [onEven])],
  };
};

export const query: Scenario = async ({ work, scaled }) => {
  const task = await importTask(item(scaled(SMALL)), work, { filter: 'state < 3' });
  const decant: Contender = {
    ...decantImport('Decant', task),
    async inspect(stdout, seconds) {
      const planning = await planningSeconds(JSON.parse(stdout).workflowId);
      return { 'Planning, % of the run': (100 * planning) / seconds };
    },
  };
  return {
    title: `A \`--query\` for 60% of ${spell(scaled(SMALL))} rows`,
    contenders: [decant],
    targets: [{ says: 'Planning under 5% of the run', of: decant.name, figure: 'Planning, % of the run', limit: 5 }],
  };
};
