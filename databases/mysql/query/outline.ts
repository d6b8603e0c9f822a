export { PLACEHOLDER } from '../../sql-tokens';
